"""How well a reply's words go with its utterance in a corpus (Aso et al., eq. 13)."""

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.index.counts import PairCounts
from hf_relatedness.sentences import Sentences


def sentence_pmi(counts: PairCounts, utterances: Sentences, replies: Sentences) -> NDArray[np.float64]:
    """For each reply, the mean over its words of the highest raw PMI with any utterance word; 0 if it is empty."""
    sources, targets = utterances.positions_in(counts.positions), replies.positions_in(counts.positions)
    best = replies.best_against(utterances, lambda x, y: counts.pmi_between(sources[x], targets[y]))
    return replies.means(best)
