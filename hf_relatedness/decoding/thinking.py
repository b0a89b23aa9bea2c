"""The block that a reasoning model writes before its reply, found in token ids."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from hf_relatedness.index.vocabulary import Vocabulary

_CACHE: "WeakKeyDictionary[Vocabulary, ThinkBlock]" = WeakKeyDictionary()


@dataclass(frozen=True)
class ThinkBlock:
    fits: Tensor  # [tokens, places, 2]: whether a token may stand at each place of the opening and the closing tag
    ends: Tensor  # [tokens]: whether it may stand last in either
    reach: int  # how far before the prompt's end a tag counts: a template may end with one and a line break

    @staticmethod
    def of(vocabulary: Vocabulary) -> "ThinkBlock":
        if vocabulary not in _CACHE:
            opening, closing = (_pattern(tag, vocabulary) for tag in vocabulary.thinking_tags)
            places = max(len(opening), len(closing))
            aligned = [
                torch.nn.functional.pad(tag, (0, 0, places - len(tag), 0), value=1) for tag in (opening, closing)
            ]
            fits = torch.stack(aligned).permute(2, 1, 0).contiguous()
            _CACHE[vocabulary] = ThinkBlock(fits, fits[:, -1].any(-1), len(opening) + 1)
        return _CACHE[vocabulary]

    def to(self, device: torch.device) -> Self:
        return type(self)(self.fits.to(device), self.ends.to(device), self.reach)

    def could_end_a_tag(self, ids: Tensor) -> Tensor:
        """[rows]: false where `find` would find nothing."""
        return self.ends[ids].any(1)

    def find(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, length]: the tokens up to the end of a block. [rows]: whether it is still open."""
        tokens, places, _ = self.fits.shape
        fits = self.fits[torch.nn.functional.pad(ids, (places, 0), value=tokens - 1)]
        ends = fits.unfold(1, places, 1).diagonal(dim1=2, dim2=4).all(-1)  # [rows, 1 + length, 2]: a tag ends here
        columns = torch.arange(ids.shape[1] + 1, device=ids.device)
        opened, closed = (ends * columns[:, None]).amax(1, keepdim=True).unbind(-1)
        thinking = opened > closed
        return thinking | (columns[1:] <= closed), thinking[:, 0]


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
