"""The few edges of a user's own graph that bear on a message. A boost cannot add knowledge, so the model reads these.

Paths start at the terms that the message names. A path scores by the message's words that it holds, and by how near
its last step is, in meaning, to the rest of the message: "how much is the" is near "costs £219".
"""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.base.recent import recent
from hf_relatedness.data.word_graph import WordGraph
from hf_relatedness.index.explanation import Fact, in_words
from hf_relatedness.index.mentions import Mentions, Weights, weights_of
from hf_relatedness.models.sentence_encoder import SentenceEncoder
from hf_relatedness.text.stems import stems
from hf_relatedness.text.words import fold

_MOST_FACTS, _MOST_STARTS, _MOST_PATHS, _WIDEST_FAN = 6, 6, 48, 6
_FREE_STEPS, _LONGEST_PATH, _FEW_EDGES = 2, 4, 3  # edges
_MOST_TRIED = 1_000  # paths of one length from one start
_MESSAGES, _CHARACTERS = 3, 1_000  # how many of the latest are read, and how much of each
_NAMED = 0.45  # the share of a term that names it
_NAME_WEIGHT = 4.5  # a word so rare, or words together, are no chance remark
_EARLIER = 0.5  # the weight of an earlier message's words
_WORD_CAP, _MEANING, _STEP_COST, _MARGIN = 3.5, 10.0, 0.6, 1.5
_ON_THE_SUBJECT = 0.38  # the cosine with the message that a path from a common word needs
_TEXTS_KEPT = 8_192


class _Path(NamedTuple):
    terms: tuple[int, ...]
    edges: tuple[int, ...] = ()


class FactFinder:
    """It can be shared between threads."""

    def __init__(self, graph: WordGraph, language: str) -> None:
        self._graph, self._language = graph, language
        self._mentions = Mentions(graph.terms, language)
        self._relations = [weights_of(in_words(name), language) for name in graph.relations]
        # For each term, by relation and whether the term is its head: the far ends, with their edges.
        self._fans: list[dict[tuple[int, bool], dict[int, int]]] = [defaultdict(dict) for _ in graph.terms]
        for edge, (head, relation, tail) in enumerate(graph.edges.tolist()):
            self._fans[head][relation, True][tail] = self._fans[tail][relation, False][head] = edge
        self._encoder = SentenceEncoder.loaded(DEFAULT_ENCODERS[language])
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self._embedding = threading.Lock()

    def facts(self, messages: Sequence[str]) -> list[Fact]:
        """`messages` are the user's, oldest first. The best path comes first."""
        *earlier, message = [text[:_CHARACTERS] for text in messages[-_MESSAGES:]]
        latest = self._mentions.said_in(message)
        said = self._remembered(earlier, latest) | latest
        shares = self._shares(said)
        starts = self._starts(said, shares)
        paths = [path for start in starts for path in self._paths(start, starts, shares)]
        by_words = {path: self._coverage(path, said, shares) - _STEP_COST * len(path.edges) for path in paths}
        if not (paths := sorted(by_words, key=lambda path: -by_words[path])[:_MOST_PATHS]):
            return []
        rests = {start: self._without(message, start) for start in starts}
        nearness = self._cosines([rests[path.terms[0]] for path in paths], list(map(self._last_step, paths)))
        scores = {path: by_words[path] + _MEANING * near for path, near in zip(paths, nearness, strict=True)}
        paths.sort(key=lambda path: -scores[path])
        if not self._is_on_the_subject(message, paths[0], latest):
            return []

        edges: dict[int, None] = {}
        covered: set[int] = set()
        for path in paths:  # those that are nearly as good, and the best from each term that no path has reached
            is_wanted = scores[path] >= scores[paths[0]] - _MARGIN or (
                path.terms[0] not in covered and self._is_new(path.terms[0], covered, latest, shares)
            )
            own = [*path.edges, *self._beyond(path, shares)]
            if is_wanted and len(more := edges | dict.fromkeys(own)) <= max(_MOST_FACTS, len(own)):
                edges, covered = more, covered | set(path.terms)
        return list(map(self._fact, edges))

    def _beyond(self, path: _Path, shares: dict[int, float]) -> list[int]:
        """A path that ends in what the user said holds no answer yet: the leak's fix, or the rack's price."""
        found = []
        for term in filter(shares.__contains__, path.terms):
            edges = [edge for (_, is_head), fan in self._fans[term].items() if is_head for edge in fan.values()]
            if len(edges) <= _FEW_EDGES and not set(edges) & set(path.edges):
                found += edges
        return found

    def _remembered(self, earlier: Sequence[str], latest: Weights) -> Weights:
        """The last thing that was named, for "and its warranty?". A new name takes its place."""
        for said in (latest, *map(self._mentions.said_in, reversed(earlier))):
            shares = self._mentions.shares(said)
            if names := [term for term in self._starts(said, shares) if self._is_name(term, said)]:
                words = chain.from_iterable(self._mentions.weights[term] for term in names)
                return {stem: said[stem] * _EARLIER for stem in words if stem in said}
        return {}

    def _shares(self, said: Weights) -> dict[int, float]:
        """What a term is said to be counts as said: a Bambino's leak is an "espresso machine leak"."""
        starts = self._starts(said, self._mentions.shares(said))
        fans = [fan for start in starts for (_, is_head), fan in self._fans[start].items() if is_head and len(fan) == 1]
        implied = {stem for fan in fans for term in fan for stem in self._mentions.weights[term]}
        return self._mentions.shares(said, implied)

    def _starts(self, said: Weights, shares: dict[int, float]) -> list[int]:
        named = [term for term in sorted(shares) if shares[term] >= _NAMED or self._is_name(term, said)]
        return sorted(named, key=lambda term: -shares[term] * self._weight(term, said))[:_MOST_STARTS]

    def _weight(self, term: int, said: Weights) -> float:
        return sum(said.get(stem, 0) for stem in self._mentions.weights[term])

    def _is_name(self, term: int, said: Weights) -> bool:
        return any(said.get(stem, 0) >= _NAME_WEIGHT for stem in self._mentions.weights[term])

    def _is_new(self, term: int, covered: set[int], latest: Weights, shares: dict[int, float]) -> bool:
        known = {stem for other in covered for stem in self._mentions.weights[other]}
        words = self._mentions.weights[term].keys()
        return shares[term] == 1 and words <= latest.keys() and words.isdisjoint(known)

    def _paths(self, start: int, starts: Sequence[int], shares: dict[int, float]) -> Iterator[_Path]:
        """All of one or two edges, and those of up to four that lead to another term of the message."""
        words = self._mentions.weights
        others = [term for term in starts if words[term].keys().isdisjoint(words[start])]
        near = {far for term in others for fan in self._fans[term].values() for far in fan}
        paths = [_Path((start,))]
        for length in range(1, 1 + (_LONGEST_PATH if others else _FREE_STEPS)):
            paths = list(islice((longer for path in paths for longer in self._longer(path, shares, near)), _MOST_TRIED))
            yield from (path for path in paths if length <= _FREE_STEPS or path.terms[-1] in others)

    def _longer(self, path: _Path, shares: dict[int, float], near: set[int]) -> Iterator[_Path]:
        for fan in self._fans[path.terms[-1]].values():
            if path.edges and path.terms[-2] in fan:  # another product of the same kind says nothing of this one
                continue
            ends = [
                *sorted(fan.keys() & shares.keys(), key=lambda term: (-shares[term], term)),
                *sorted(fan.keys() & near),
            ]
            if not path.edges or (len(path.edges) < _FREE_STEPS and len(fan) <= _WIDEST_FAN):
                ends += islice(fan, _WIDEST_FAN)
            for end in [end for end in dict.fromkeys(ends) if end not in path.terms][:_WIDEST_FAN]:
                yield _Path((*path.terms, end), (*path.edges, fan[end]))

    def _coverage(self, path: _Path, said: Weights, shares: dict[int, float]) -> float:
        """A word counts once, and more where more of its term is said."""
        parts = [(self._mentions.weights[term], shares[term] ** 0.5) for term in path.terms if term in shares]
        parts += [(self._relations[self._graph.edges[edge, 1]], 1.0) for edge in path.edges]
        held = {stem: share for words, share in sorted(parts, key=lambda part: part[1]) for stem in words}
        return sum(min(said[stem], _WORD_CAP) * share for stem, share in held.items() if said.get(stem, 0) > 0.5)

    def _without(self, message: str, term: int) -> str:
        own = [word for word, stem in stems(message, self._language).items() if stem in self._mentions.weights[term]]
        edge = r"\b" * (self._language != "ja")
        return re.sub(f"{edge}(?:{'|'.join(map(re.escape, own))}){edge}", "", fold(message))

    def _last_step(self, path: _Path) -> str:
        _, relation, tail = self._graph.edges[path.edges[-1]].tolist()
        end, words = self._graph.terms[path.terms[-1]], in_words(self._graph.relations[relation])
        return f"{words} {end}" if path.terms[-1] == tail else f"{end} {words}"

    def _is_on_the_subject(self, message: str, path: _Path, latest: Weights) -> bool:
        """Not so for "I broke my leg", though a broken machine has a warranty."""
        if any(self._is_name(term, latest) for term in path.terms):
            return True
        text = ". ".join(str(self._fact(edge)) for edge in path.edges)
        return max(self._cosines([message] * 2, [text, self._last_step(path)])) >= _ON_THE_SUBJECT

    def _cosines(self, texts: Sequence[str], others: Sequence[str]) -> list[float]:
        with self._embedding:
            wanted = dict.fromkeys([*texts, *others])
            found = {text: self._vectors[text] for text in wanted if text in self._vectors}
            if new := [text for text in wanted if text not in found]:
                found |= dict(zip(new, self._encoder.embed(new), strict=True))
            for text in wanted:
                recent(self._vectors, text, partial(found.__getitem__, text), _TEXTS_KEPT)
        return [float(found[text] @ found[other]) for text, other in zip(texts, others, strict=True)]

    def _fact(self, edge: int) -> Fact:
        head, relation, tail = self._graph.edges[edge].tolist()
        return Fact(self._graph.labels[head], self._graph.relations[relation], self._graph.labels[tail])
