"""ROUGE-L: the F1 of the longest common subsequence of words, in percent, averaged over replies."""

import numpy as np
from rapidfuzz.distance import LCSseq

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic


def rouge_l(sample: Sample) -> Statistic:
    replies, references = sample.replies, sample.references
    common = np.fromiter(map(LCSseq.similarity, replies.lists(), references.lists()), float, len(sample))
    f1 = 2 * common / (replies.lengths + references.lengths).clip(min=1)
    return Statistic.ratio(100 * f1, 1, f"{sample.splitting}|over:replies|measure:f1|stem:no")
