"""ENT (Aso et al.): the mean number of a reply's words that lie within two hops of a word of its utterance."""

import numpy as np

from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.pairs import PairIndex
from hf_relatedness.index.reach import Reach
from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Unavailable

_CELLS_AT_A_TIME = 2**22


def entities(sample: Sample, index: RelatednessIndex | None) -> Statistic:
    """Only the graph's terms are entities. One that the utterance also holds is zero hops away, and counts."""
    if not isinstance(index, PairIndex) or (graph := index.graph) is None:
        raise Unavailable("there is no index built with a graph")
    utterances, replies = sample.utterances, sample.replies
    terms = [word for word in replies.numbers if word in graph.positions]
    place = replies.positions_in({term: position for position, term in enumerate(terms)})
    # A bit for each pair of the sample's terms. The last row and byte stay empty, for the other words' place of -1.
    near = np.zeros((len(terms) + 1, (len(terms) + 7) // 8 + 1), dtype=np.uint8)
    if terms:
        reach = Reach(graph, terms)
        for sources in np.array_split(np.arange(len(terms)), 1 + len(terms) ** 2 // _CELLS_AT_A_TIME):
            near[sources, :-1] = np.packbits(reach.within_two_hops(sources).toarray(), axis=1, bitorder="little")
    is_near = replies.best_against(utterances, lambda x, y: near[place[x], place[y] >> 3] >> (place[y] & 7) & 1)
    signature = f"{sample.splitting}|over:replies|hops:0-2|graph:{len(graph.terms)}-terms-{len(graph.edges)}-edges"
    return Statistic.ratio(replies.sums(is_near), 1, signature)
