"""Repeats: the percentage of replies that say a content word twice. A guard against loops."""

import numpy as np

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic


def repeats(sample: Sample) -> Statistic:
    cells = sample.replies.counts().tocoo()
    repeating = np.zeros(len(sample))
    repeating[cells.row[(cells.data > 1) & sample.is_content[cells.col]]] = 100
    return Statistic.ratio(repeating, 1, f"{sample.splitting}|over:replies|match:exact")
