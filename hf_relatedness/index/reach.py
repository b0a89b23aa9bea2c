"""What lies within two hops in a graph, worked out only for the words that are asked about."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.data.word_graph import WordGraph

_FAINTEST = 0.1  # a single path through a term of over 100 edges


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
    """[sources, terms]: up to 1 for a neighbour, and up to a half at two hops.

    A term that joins everything ("person") says little, as a neighbour or as a step on the way.
    """
    specificity = graph.degrees**-0.5
    neighbours = graph.adjacency[sources].astype(np.float64)
    beyond = neighbours.multiply(specificity).tocsr() @ graph.adjacency
    beyond.data = np.where(beyond.data < _FAINTEST, 0, np.minimum(beyond.data, 1) / 2)
    neighbours.data = (1 + specificity[neighbours.indices] ** 0.5) / 2
    return neighbours.maximum(beyond)
