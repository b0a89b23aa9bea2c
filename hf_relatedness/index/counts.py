"""How often words meet across an utterance and its response, and the PMI that follows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.forms import Form
from hf_relatedness.words import split

_CHUNK_CHARACTERS = 8_000_000  # text counted at a time; memory beyond that goes only to distinct word pairs
_BATCH_PAIRS = 1_000
_FAINTEST_BITS = 0.25


@dataclass(frozen=True)
class PairCounts:
    """A word counts once per sentence."""

    words: list[str]
    pairs: int
    in_utterances: NDArray[np.int64]  # [words]
    in_responses: NDArray[np.int64]  # [words]
    together: sparse.csr_array  # [utterance word, response word]

    @classmethod
    def count(cls, pairs: Iterable[tuple[str, str]], language: str) -> Self:
        positions: dict[str, int] = defaultdict(count().__next__)
        total = 0
        together = sparse.csr_array((0, 0), dtype=np.int32)
        alone = np.zeros((2, 0), dtype=np.int64)
        pairs = iter(pairs)
        while chunk := _take_chunk(pairs):
            sides = [_holds([pair[side] for pair in chunk], language, positions) for side in (0, 1)]
            size = len(positions)
            for side in sides:
                side.resize(len(chunk), size)
            together.resize(size, size)
            together += sides[0].T.tocsr() @ sides[1]
            alone = np.pad(alone, ((0, 0), (0, size - alone.shape[1]))) + [side.sum(axis=0) for side in sides]
            total += len(chunk)
        return cls(list(positions), total, alone[0], alone[1], together)

    def pmi(self, form: Form) -> sparse.csr_array:
        """[utterance word, response word]: eq. 8 in bits, where positive.

        The default takes each count at the low end of its confidence interval, so that a pair seen once scores
        nothing, a pair seen twice little, and a common pair almost its PMI. It drops what is then faint.
        """
        cells = self.together.tocoo()
        counted = cells.data > (0 if form == "paper" else 1)
        row, column, seen = cells.row[counted], cells.col[counted], cells.data[counted].astype(np.float64)
        by_chance = self.in_utterances[row] * self.in_responses[column] / self.pairs
        if form == "paper":
            bits = np.log2(seen / by_chance)
        else:
            bits = np.log2(np.maximum((seen - np.sqrt(seen)) / by_chance, 1)) * (seen - 1) / (seen + 4)
        kept = bits > (0 if form == "paper" else _FAINTEST_BITS)
        return sparse.csr_array((bits[kept], (row[kept], column[kept])), shape=cells.shape)


def _take_chunk(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    chunk: list[tuple[str, str]] = []
    characters = 0
    while characters < _CHUNK_CHARACTERS and (batch := list(islice(pairs, _BATCH_PAIRS))):
        chunk += batch
        characters += sum(map(len, chain.from_iterable(batch)))
    return chunk


def _holds(sentences: list[str], language: str, positions: dict[str, int]) -> sparse.csr_array:
    """[sentences, words so far], 1 where a sentence holds a word. New words are added to `positions`."""
    columns: list[int] = []
    ends = [0]
    position = positions.__getitem__
    for sentence in sentences:
        columns += map(position, split(sentence, language))
        ends.append(len(columns))
    arrays = np.ones(len(columns), dtype=np.int32), np.array(columns, dtype=np.int32), np.array(ends, dtype=np.int32)
    holds = sparse.csr_array(arrays, shape=(len(sentences), len(positions)))
    holds.sum_duplicates()
    holds.data[:] = 1
    return holds
