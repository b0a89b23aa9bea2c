"""Quality: the percentage of replies that the rater expects a reader to call good. A proxy for a blind reading."""

from hf_relatedness.base.errors import InputError
from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Unavailable
from hf_relatedness.rater.model import LANGUAGE, VERSION, Rater


def quality(sample: Sample) -> Statistic:
    if sample.language != LANGUAGE:
        raise Unavailable("the rater reads English only")
    conversations = [[utterance] for utterance in sample.utterance_texts]
    try:
        good = Rater.loaded().chances(conversations, sample.reply_texts)[:, 1]
    except InputError as error:  # offline, with no encoder in the cache
        raise Unavailable(str(error)) from error
    return Statistic.ratio(100 * good, 1, f"rater:{VERSION}|context:utterance")
