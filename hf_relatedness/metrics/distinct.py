"""DIST-n (Li et al. 2016): distinct n-grams over all n-grams, in percent, across the whole set of replies."""

import numpy as np

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic


def distinct(sample: Sample, n: int) -> Statistic:
    """A resample repeats replies, which would count against DIST. So each reply is credited with the n-grams that
    would go if it did, and an even share of the rest: the sum is the same, and the spread is the jackknife's.
    """
    order = sample.ngrams.of_order(n)
    held = np.unique(order.rows[order.in_reply] * order.kinds + order.grams[order.in_reply], return_counts=True)[0]
    rows, grams = np.divmod(held, order.kinds)
    holders = np.bincount(grams, minlength=order.kinds)
    own = np.bincount(rows[holders[grams] == 1], minlength=len(sample))
    credit = own + np.count_nonzero(holders > 1) / len(sample)
    return Statistic.ratio(100 * credit, order.totals, f"{sample.splitting}|over:whole-set")
