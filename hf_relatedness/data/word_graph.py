"""A graph of words and phrases, held as arrays. Hops ignore the direction and relation of an edge."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.words import fold_term

if TYPE_CHECKING:
    import networkx

Triple = tuple[str, str, str]  # head, relation, tail


@dataclass(frozen=True)
class WordGraph:
    terms: list[str]
    relations: list[str]
    edges: NDArray[np.int32]  # [edges, 3]: head, relation and tail, as positions in the lists above

    @classmethod
    def from_triples(cls, triples: Iterable[Triple], language: str) -> Self:
        terms: dict[str, int] = {}
        relations: dict[str, int] = {}
        edges = array("i")
        folded = lru_cache(maxsize=2**17)(partial(fold_term, language=language))
        for head, relation, tail in triples:
            head, tail = folded(head), folded(tail)
            if head and tail and head != tail:
                edges.append(terms.setdefault(head, len(terms)))
                edges.append(relations.setdefault(relation, len(relations)))
                edges.append(terms.setdefault(tail, len(terms)))
        return cls(list(terms), list(relations), np.array(edges, dtype=np.int32).reshape(-1, 3))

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
