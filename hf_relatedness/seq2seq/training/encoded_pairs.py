"""A corpus as token ids, and the batches that are made of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from hf_relatedness.seq2seq.modeling_recurrent import IGNORED
from hf_relatedness.seq2seq.tokenization_recurrent import WordTokenizer

_TEXTS_AT_A_TIME = 10_000
_POOL_BATCHES = 100


@dataclass(frozen=True)
class _Sentences:
    ids: NDArray[np.int32]  # end to end
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @classmethod
    def encode(cls, texts: Sequence[str], tokenizer: WordTokenizer) -> Self:
        blocks, counts = [], []
        for start in range(0, len(texts), _TEXTS_AT_A_TIME):
            rows = tokenizer.encode_in_bulk(texts[start : start + _TEXTS_AT_A_TIME])
            blocks.append(np.fromiter(chain.from_iterable(rows), np.int32))
            counts += [len(row) for row in rows]
        lengths = np.array(counts, dtype=np.int64)
        return cls(np.concatenate(blocks), lengths.cumsum() - lengths, lengths)

    def padded(self, rows: Sequence[int], most: int, fill: int, keep_end: bool) -> Tensor:
        whole = self.lengths[rows, None]
        lengths = whole.clip(max=most)
        columns = np.arange(lengths.max())
        places = self.starts[rows, None] + (whole - lengths) * keep_end + columns
        return torch.from_numpy(np.where(columns < lengths, self.ids.take(places, mode="clip"), fill)).long()


class EncodedPairs(Dataset[int]):
    """An item is only a pair's number; `collate` makes a whole batch of them in a few array operations.

    Past `max_length` tokens, an utterance keeps its end and a response its start.
    """

    def __init__(self, pairs: Sequence[tuple[str, str]], tokenizer: WordTokenizer, max_length: int) -> None:
        self.utterances, self.responses = (
            _Sentences.encode([pair[side] for pair in pairs], tokenizer) for side in (0, 1)
        )
        self._max_length = max_length
        self._pad = tokenizer.pad_token_id

    def __len__(self) -> int:
        return len(self.responses.lengths)

    def __getitem__(self, index: int) -> int:
        return index

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.maximum(self.utterances.lengths, self.responses.lengths)

    def collate(self, rows: Sequence[int]) -> dict[str, Any]:
        return {
            "input_ids": self.utterances.padded(rows, self._max_length, self._pad, keep_end=True),
            "labels": self.responses.padded(rows, self._max_length, IGNORED, keep_end=False),
        }


class LengthBuckets(Sampler[int]):
    """A new order for each epoch, in which each run of `batch_size` pairs is of like length.

    The order depends only on seed and epoch, so a resumed run, or one in more processes, sees the same batches.
    """

    def __init__(self, lengths: NDArray[np.int64], batch_size: int, seed: int) -> None:
        self._lengths = lengths
        self._batch_size = batch_size
        self._seed = seed
        self._epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._lengths)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self._seed, self._epoch])
        left_over, order = np.split(random.permutation(len(self)), [len(self) % self._batch_size])
        pool = np.arange(len(order)) // (self._batch_size * _POOL_BATCHES)
        batches = order[np.lexsort((self._lengths[order], pool))].reshape(-1, self._batch_size)
        return iter([*random.permutation(batches).ravel().tolist(), *left_over.tolist()])
