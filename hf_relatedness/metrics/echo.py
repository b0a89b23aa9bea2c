"""Echo: the percentage of the replies' content words that their own utterances hold. A guard against parroting."""

import numpy as np

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic


def echo(sample: Sample) -> Statistic:
    utterances, replies = sample.utterances, sample.replies
    is_content = sample.is_content[replies.ids]
    echoed = replies.sums(is_content * replies.best_against(utterances, np.equal))
    return Statistic.ratio(100 * echoed, replies.sums(is_content), f"{sample.splitting}|over:whole-set|match:exact")
