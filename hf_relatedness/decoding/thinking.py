"""The `<think>` block that a reasoning model writes before its reply."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from hf_relatedness.index.vocabulary import Vocabulary

OPENING, CLOSING = "<think>", "</think>"

_CACHE: "WeakKeyDictionary[Vocabulary, ThinkBlock]" = WeakKeyDictionary()


@dataclass(frozen=True)
class ThinkBlock:
    opening: Tensor  # [tokens in the tag, vocabulary]: which tokens may stand at each place of the tag
    closing: Tensor

    @staticmethod
    def of(vocabulary: Vocabulary) -> "ThinkBlock":
        if vocabulary not in _CACHE:
            _CACHE[vocabulary] = ThinkBlock(_pattern(OPENING, vocabulary), _pattern(CLOSING, vocabulary))
        return _CACHE[vocabulary]

    @property
    def reach(self) -> int:
        """How far before the end of the prompt an opening tag counts: a template may end with it and a line break."""
        return len(self.opening) + 1

    def to(self, device: torch.device) -> Self:
        return type(self)(self.opening.to(device), self.closing.to(device))

    def find(self, ids: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, length]: the tokens up to the end of a block. [rows]: whether it is still open.

        `counts` [length] marks the columns in which a tag counts.
        """
        columns = torch.arange(1, ids.shape[1] + 1, device=ids.device)
        opened, closed = ((_ends(tag, ids, counts) * columns).amax(1) for tag in (self.opening, self.closing))
        thinking = opened > closed
        return thinking[:, None] | (columns <= closed[:, None]), thinking


def _ends(pattern: Tensor, ids: Tensor, counts: Tensor) -> Tensor:
    """[rows, length]: true at the last token of each match."""
    fits = torch.nn.functional.pad(pattern[:, ids] & counts, (len(pattern) - 1, 0))  # [places, rows, columns]
    return fits.unfold(2, len(pattern), 1).diagonal(dim1=0, dim2=3).all(-1)


def _pattern(tag: str, vocabulary: Vocabulary) -> Tensor:
    ids = [token for token in vocabulary.codec.encode([tag])[0] if vocabulary.pieces[token].strip()]
    pattern = torch.zeros(max(1, len(ids)), len(vocabulary.pieces), dtype=torch.bool)
    if "".join(vocabulary.codec.decode([ids])[0].split()) != tag:
        return pattern[:1]  # the tokenizer cannot write the tag
    pattern[range(len(ids)), ids] = True
    if len(ids) > 1:  # the brackets may merge with their neighbours, as in ".</"
        first, last = vocabulary.pieces[ids[0]].lstrip(), vocabulary.pieces[ids[-1]]
        pattern[0] = torch.tensor([piece.endswith(first) for piece in vocabulary.pieces])
        pattern[-1] = torch.tensor([piece.startswith(last) for piece in vocabulary.pieces])
    return pattern
