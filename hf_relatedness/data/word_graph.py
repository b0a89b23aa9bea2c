"""A graph of words and phrases, held as arrays. Hops ignore the direction and relation of an edge."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.text.sentences import numbering
from hf_relatedness.text.words import fold_term

if TYPE_CHECKING:
    import networkx

Triple = tuple[str, str, str]  # head, relation, tail


@dataclass(frozen=True)
class WordGraph:
    terms: list[str]
    relations: list[str]
    edges: NDArray[np.int32]  # [edges, 3]: head, relation and tail, as positions in the lists above
    labels: list[str]  # each term as it was first written

    @classmethod
    def from_triples(cls, triples: Iterable[Triple], language: str) -> Self:
        """An edge is left out if its ends fold to the same term, or one to nothing."""
        names, terms = numbering(), numbering()
        named = np.fromiter(map(names.__getitem__, chain.from_iterable(triples)), np.int32).reshape(-1, 3)
        nothing = terms[""]
        folded = np.array([terms[fold_term(name, language)] for name in names], dtype=np.int32)
        ends, written = folded[named[:, ::2]], list(names)
        kept = (ends != nothing).all(axis=1) & (ends[:, 0] != ends[:, 1])
        (used_terms, ends), (relations, kinds) = _renumbered(terms, ends[kept]), _renumbered(names, named[kept, 1])
        firsts = named[kept, ::2].ravel()[np.unique(ends, return_index=True)[1]]
        labels = [" ".join(written[name].replace("_", " ").split()) for name in firsts.tolist()]
        return cls(used_terms, relations, np.column_stack([ends[:, 0], kinds, ends[:, 1]]), labels)

    def equals(self, other: "WordGraph") -> bool:
        return (self.terms, self.relations) == (other.terms, other.relations) and np.array_equal(
            self.edges, other.edges
        )

    @cached_property
    def positions(self) -> dict[str, int]:
        return {term: position for position, term in enumerate(self.terms)}

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """[terms, terms], true where an edge joins two terms."""
        ones = np.ones(len(self.edges), dtype=bool)
        directed = sparse.csr_array((ones, (self.edges[:, 0], self.edges[:, 2])), shape=(len(self.terms),) * 2)
        return (directed + directed.T).tocsr()

    @cached_property
    def degrees(self) -> NDArray[np.int64]:
        return np.asarray(np.diff(self.adjacency.indptr), dtype=np.int64)

    def to_networkx(self, among: Iterable[int] | None = None) -> "networkx.MultiDiGraph":
        """The graph, or its part among the given terms. Edges have a `relation` attribute."""
        import networkx

        edges = self.edges
        if among is not None:
            edges = edges[np.isin(edges[:, [0, 2]], list(among)).all(axis=1)]
        return networkx.MultiDiGraph(
            [(self.terms[head], self.terms[tail], {"relation": self.relations[kind]}) for head, kind, tail in edges]
        )

    def path(self, source: str, target: str) -> tuple[Triple, ...]:
        """The edges of a shortest path of one or two hops, through the most specific term; empty if there is none."""
        import networkx

        if source not in self.positions or target not in self.positions:
            return ()
        ends = [self.positions[source], self.positions[target]]
        between = np.intersect1d(*(self.adjacency[[end]].indices for end in ends))
        nearby = self.to_networkx(ends + sorted(between, key=self.degrees.__getitem__)[:1])
        try:
            stops = networkx.shortest_path(nearby.to_undirected(as_view=True), source, target)
        except (networkx.NodeNotFound, networkx.NetworkXNoPath):
            return ()
        hops = [(a, b) if nearby.has_edge(a, b) else (b, a) for a, b in pairwise(stops)]
        return tuple((head, nearby[head][tail][0]["relation"], tail) for head, tail in hops)


def _renumbered(texts: dict[str, int], numbers: NDArray[np.int32]) -> tuple[list[str], NDArray[np.int32]]:
    """Only the texts that `numbers` use, and the numbers among those."""
    is_used = np.bincount(numbers.ravel(), minlength=len(texts)) > 0
    return list(compress(texts, is_used.tolist())), (is_used.cumsum(dtype=np.int32) - 1)[numbers]
