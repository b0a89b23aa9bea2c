"""What lies within two hops in a graph, worked out only for the words that are asked about."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.data.word_graph import WordGraph

_TWO_HOPS_AT_MOST = 0.5
_FAINTEST = 0.05


class Reach:
    """The gate of eq. 7 over a corpus's words, some of which the graph lacks. Paths may pass through any term."""

    def __init__(self, graph: WordGraph, words: list[str]) -> None:
        nodes = np.array([graph.positions.get(word, -1) for word in words])
        known = np.flatnonzero(nodes >= 0)
        is_node = sparse.csr_array(
            (np.ones(len(known), dtype=bool), (known, nodes[known])), shape=(len(words), len(graph.terms))
        )
        # Two words are within two hops exactly when some term is within one hop of both.
        self._near = is_node + is_node @ graph.adjacency  # [words, terms]
        self._near_transposed = self._near.T.tocsr()
        self._itself = sparse.eye_array(len(words), dtype=bool, format="csr")

    def within_two_hops(self, sources: NDArray[np.intp]) -> sparse.csr_array:
        """[sources, words], true where d ≤ 2; d(x, x) is 0."""
        return self._near[sources] @ self._near_transposed + self._itself[sources]


def closeness(graph: WordGraph, sources: NDArray[np.intp]) -> sparse.csr_array:
    """[sources, terms]: 1 for a neighbour; at two hops up to a half, and less through a term that joins everything."""
    neighbours = graph.adjacency[sources].astype(np.float64)
    beyond = neighbours.multiply(graph.degrees**-0.5).tocsr() @ graph.adjacency * _TWO_HOPS_AT_MOST
    beyond.data = np.where(beyond.data < _FAINTEST, 0, np.minimum(beyond.data, _TWO_HOPS_AT_MOST))
    return neighbours.maximum(beyond)
