"""Words a reply."""

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic


def length(sample: Sample) -> Statistic:
    return Statistic.ratio(sample.replies.lengths, 1, sample.splitting)
