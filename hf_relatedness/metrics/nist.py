"""NIST (Doddington 2002), as NLTK computes it: matching n-grams, weighed by how rare they are in the references."""

import math

import numpy as np

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Sums

_ORDERS = 5
_BREVITY = math.log(0.5) / math.log(1.5) ** 2  # replies of two thirds the length score half


def nist(sample: Sample) -> Statistic:
    information, totals = [], []
    below = np.array([len(sample.references.ids)])  # how often each n-gram of the order below is in the references
    for order in map(sample.ngrams.of_order, range(1, _ORDERS + 1)):
        seen = np.bincount(order.grams[~order.in_reply], minlength=order.kinds)
        prefix = np.zeros(order.kinds, dtype=np.int64)
        prefix[order.grams] = order.prefixes
        rows, grams, counts = order.matches
        information.append(np.bincount(rows, counts * np.log2(below[prefix[grams]] / seen[grams]), len(sample)))
        totals.append(order.totals)
        below = seen
    columns = np.column_stack([*information, *totals, sample.references.lengths]).astype(np.float64)
    return Statistic(columns, _from_sums, f"{sample.splitting}|over:whole-set|orders:1-{_ORDERS}|variant:nltk")


def _from_sums(sums: Sums) -> float:
    """An order that no reply is long enough for adds nothing, where NLTK divides by zero."""
    information, totals, reference_words = sums[:_ORDERS], sums[_ORDERS:-1], sums[-1]
    if not (totals[0] and reference_words):
        return 0.0
    brevity = math.exp(_BREVITY * math.log(min(totals[0] / reference_words, 1)) ** 2)
    return float((information / totals.clip(min=1)).sum() * brevity)
