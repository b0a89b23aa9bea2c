"""Sentence PMI (Aso et al., eq. 13), in bits, averaged over replies."""

from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.pairs import PairIndex
from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Unavailable


def pmi(sample: Sample, index: RelatednessIndex | None) -> Statistic:
    if not isinstance(index, PairIndex) or (counts := index.counts) is None:
        raise Unavailable("there is no index built from a corpus")
    signature = (
        f"{sample.splitting}|over:replies|pmi:raw|gate:none|corpus:{counts.pairs}-pairs-{len(counts.words)}-words"
    )
    return Statistic.ratio(index.sentence_pmi(sample.utterances, sample.replies), 1, signature)
