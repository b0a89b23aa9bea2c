"""Many texts as one array of word numbers, so that counting is array work."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.text.words import split

_PAIRS_AT_A_TIME = 2**18


def numbering() -> dict[str, int]:
    """A table that gives each new word the next number."""
    return defaultdict(count().__next__)


def _numbered(groups: Iterable[list[str]], numbers: dict[str, int]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The numbers of all the texts end to end, and where each group starts."""
    ids: list[int] = []
    starts = [0]
    number = numbers.__getitem__
    for group in groups:
        ids += map(number, group)
        starts.append(len(ids))
    return np.fromiter(ids, np.int32, len(ids)), np.array(starts, dtype=np.int32)


@dataclass(frozen=True)
class Sentences:
    numbers: dict[str, int]  # a `numbering`, which other sentences may share and add to
    ids: NDArray[np.int32]  # end to end
    starts: NDArray[np.int32]  # [sentences + 1]

    @classmethod
    def split(cls, texts: Iterable[str], language: str, numbers: dict[str, int]) -> Self:
        if language == "ja":
            return cls(numbers, *_numbered((split(text, language) for text in texts), numbers))
        # What stands between spaces recurs, so each such piece is split into words only once.
        pieces = numbering()
        piece, first_pieces = _numbered(map(str.split, texts), pieces)
        words, first_words = _numbered((split(own, language) for own in pieces), numbers)
        sizes = np.diff(first_words)[piece]
        starts = np.concatenate([[0], sizes.cumsum()]).astype(np.int32)
        places = np.arange(starts[-1], dtype=np.int32) + (first_words[piece] - starts[:-1]).repeat(sizes)
        return cls(numbers, words[places], starts[first_pieces])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> NDArray[np.int32]:
        return np.diff(self.starts)

    @cached_property
    def rows(self) -> NDArray[np.int64]:
        """The sentence of each word."""
        return np.arange(len(self)).repeat(self.lengths)

    def lists(self) -> list[list[int]]:
        ids, starts = self.ids.tolist(), self.starts.tolist()
        return [ids[starts[row] : starts[row + 1]] for row in range(len(self))]

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """A value for each word -> their sum in each sentence."""
        return np.bincount(self.rows, values, len(self)).astype(np.float64)

    def means(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """As `sums`, over the length; 0 for an empty sentence."""
        return np.asarray(self.sums(values) / self.lengths.clip(min=1))

    def positions_in(self, positions: Mapping[str, int]) -> NDArray[np.int64]:
        """Word number -> the word's position in another table, or -1."""
        return np.array([positions.get(word, -1) for word in self.numbers], dtype=np.int64)

    def counts(self) -> sparse.csr_array:
        """[sentences, words]: how often each sentence holds each word."""
        parts = np.ones(len(self.ids), dtype=np.int32), self.ids, self.starts
        counts = sparse.csr_array(parts, shape=(len(self), len(self.numbers)), copy=True)
        counts.sum_duplicates()
        return counts

    def best_against(
        self, sources: "Sentences", score: Callable[[NDArray[np.int32], NDArray[np.int32]], NDArray[Any]]
    ) -> NDArray[np.float64]:
        """For each word y here, the highest `score(x, y)` over the words x of its row of `sources`; 0 with none."""
        held = sources.counts()
        rivals = np.diff(held.indptr)[self.rows]
        places = np.flatnonzero(rivals)
        best = np.zeros(len(self.ids))
        cuts = np.flatnonzero(np.diff(rivals[places].cumsum() // _PAIRS_AT_A_TIME)) + 1
        for part in np.split(places, cuts) if len(places) else ():
            sizes = rivals[part]
            firsts = sizes.cumsum() - sizes
            x = held.indices[np.arange(sizes.sum()) + (held.indptr[self.rows[part]] - firsts).repeat(sizes)]
            best[part] = np.maximum.reduceat(score(x, self.ids[part].repeat(sizes)), firsts)
        return best
