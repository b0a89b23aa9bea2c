"""How often words meet across an utterance and its response, and the PMI that follows."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.forms import Form
from hf_relatedness.data.turns import Pairs
from hf_relatedness.text.sentences import Sentences, numbering

MOST_MEETINGS = 10_000_000  # of distinct words, in one pair

_CHUNK_CHARACTERS = 8_000_000  # text counted at a time; memory beyond that goes only to distinct word pairs
_BATCH_PAIRS = 250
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
    def count(cls, pairs: Iterable[tuple[str, str]], language: str, processes: int = 1) -> Self:
        jobs = ((chunk, before, language) for chunk, before in _chunks(iter(pairs)))
        first = list(islice(jobs, 2 if processes > 1 else 0))
        every = chain(first, jobs)
        return cls.merged(_in_processes(every, processes) if len(first) > 1 else starmap(_count_chunk, every))

    @classmethod
    def merged(cls, shards: Iterable["PairCounts"]) -> Self:
        """The counts of all their pairs together."""
        positions = numbering()
        total = 0
        together = sparse.csr_array((0, 0), dtype=np.int32)
        alone = np.zeros((2, 0), dtype=np.int64)
        for shard in shards:
            place = np.array([positions[word] for word in shard.words], dtype=np.int32)
            size, rows = len(positions), np.argsort(place)
            together.resize(size, size)
            moved, lengths = shard.together[rows], np.zeros(size + 1, dtype=np.int32)
            lengths[place + 1] = np.diff(shard.together.indptr)
            together += sparse.csr_array(
                (moved.data, place[moved.indices], lengths.cumsum(dtype=np.int32)), shape=(size, size)
            )
            alone = np.pad(alone, ((0, 0), (0, size - alone.shape[1])))
            alone[:, place] += [shard.in_utterances, shard.in_responses]
            total += shard.pairs
        return cls(list(positions), total, alone[0], alone[1], together)

    def pmi(self, form: Form) -> sparse.csr_array:
        """[utterance word, response word]: eq. 8 in bits, where positive.

        The default takes each count at the low end of its confidence interval, so that a pair seen once scores
        nothing, a pair seen twice little, and a common pair almost its PMI. It drops what is then faint.
        """
        cells = self.together.tocoo()
        counted = cells.data > (0 if form == "paper" else 1)
        row, column, seen = cells.row[counted], cells.col[counted], cells.data[counted].astype(np.float64)
        if form == "paper":
            bits = self._bits(row, column, seen)
        else:
            bits = self._bits(row, column, seen - np.sqrt(seen)).clip(min=0) * (seen - 1) / seen
        kept = bits > (0 if form == "paper" else _FAINTEST_BITS)
        return sparse.csr_array((bits[kept], (row[kept], column[kept])), shape=cells.shape)

    def pmi_between(self, sources: NDArray[np.int64], targets: NDArray[np.int64]) -> NDArray[np.float64]:
        """Eq. 8 for given pairs of positions, whatever its sign; 0 where they never met, or either is -1."""
        keys, seen = self._cells
        # Common pairs recur, and a search for keys in rising order stays in the CPU's cache.
        wanted, which = np.unique(
            np.where((sources < 0) | (targets < 0), -1, sources * len(self.words) + targets), return_inverse=True
        )
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        met = keys[places] == wanted
        bits = np.zeros(len(wanted))
        row, column = np.divmod(wanted[met], len(self.words))
        bits[met] = self._bits(row, column, seen[places[met]])
        return bits[which]

    def _bits(self, sources: NDArray[Any], targets: NDArray[Any], seen: NDArray[Any]) -> NDArray[np.float64]:
        by_chance = self.in_utterances[sources] * self.in_responses[targets] / self.pairs
        return np.asarray(np.log2(seen / by_chance))

    @cached_property
    def _cells(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """Sorted keys and their counts; scipy's own look-up scans a whole row for each of a few pairs."""
        cells = self.together.sorted_indices().tocoo()
        return cells.row.astype(np.int64) * len(self.words) + cells.col, cells.data


def _count_chunk(chunk: Pairs, before: int, language: str) -> PairCounts:
    positions, texts = numbering(), numbering()  # in a dialogue, most responses come again as utterances
    rows = np.fromiter(map(texts.__getitem__, chain.from_iterable(chunk)), np.int32)
    holds = Sentences.split(texts, language, positions).counts().sign()
    asked, said = holds[rows[0::2]], holds[rows[1::2]]
    meetings = np.diff(asked.indptr).astype(np.int64) * np.diff(said.indptr)
    if meetings.max() > MOST_MEETINGS:
        raise InputError(
            f"pair {before + meetings.argmax() + 1:,} has too many words: those of its utterance times those of "
            f"its response are over the limit of {MOST_MEETINGS:,}"
        )
    return PairCounts(list(positions), len(chunk), asked.sum(axis=0), said.sum(axis=0), asked.T.tocsr() @ said)


def _in_processes(jobs: Iterable[tuple[Pairs, int, str]], processes: int) -> Iterator[PairCounts]:
    """In order, and reading no further ahead than the processes can take."""
    with ProcessPoolExecutor(processes, initializer=_end_with_parent) as pool:
        running: deque[Future[PairCounts]] = deque()
        for job in jobs:
            running.append(pool.submit(_count_chunk, *job))
            if len(running) > processes:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for its next job for ever."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _chunks(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[Pairs, int]]:
    """Each with the number of pairs before it."""
    chunk: Pairs = []
    before = characters = 0
    while batch := list(islice(pairs, _BATCH_PAIRS)):
        chunk += batch
        characters += sum(map(len, chain.from_iterable(batch)))
        if characters >= _CHUNK_CHARACTERS:
            yield chunk, before
            chunk, before, characters = [], before + len(chunk), 0
    if chunk:
        yield chunk, before
