"""Corpus BLEU up to n-grams, from 0 to 100. The counts are ours, and the formula is sacrebleu's."""

import numpy as np
import sacrebleu

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Sums


def bleu(sample: Sample, n: int) -> Statistic:
    orders = [sample.ngrams.of_order(length) for length in range(1, n + 1)]
    correct = [np.bincount(order.matches[0], order.matches[2], len(sample)) for order in orders]
    rows = np.column_stack([*correct, *(order.totals for order in orders), sample.references.lengths])

    def from_sums(sums: Sums) -> float:
        counts = sums.round().astype(int).tolist()
        score = sacrebleu.BLEU.compute_bleu(counts[:n], counts[n:-1], counts[n], counts[-1], "exp", max_ngram_order=n)
        return score.score

    signature = f"{sample.splitting}|over:whole-set|orders:1-{n}|smooth:exp|sacrebleu:{sacrebleu.__version__}"
    return Statistic(rows.astype(np.float64), from_sums, signature)
