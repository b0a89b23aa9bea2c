"""A tokenizer's tokens as tensors, so that a decoding step can think in words without any text."""

import re
import threading
from dataclasses import dataclass, fields
from typing import Any, Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from hf_relatedness import lexicon
from hf_relatedness.index.pieces import NO_TEXT, Codec, read_pieces
from hf_relatedness.index.text_keys import find, keys_and_shifts
from hf_relatedness.reasoning import Reasoning
from hf_relatedness.words import is_spaced_letter

LONGEST_WORD = 12  # in tokens

_INFLECTIONS = {"s", "es", "ed", "ing"}
_INITIALS = set("bcdefghjklmnopqrstuvwxyz")
_SENTENCE_END = re.compile(r"""[.!?。\n\0]["')\s]*$""")
_MOST_ALIKE = 8
_BYTE_FRAGMENT_ZIPF = 5.0  # part of a character begins as many words as a common syllable does
_CACHE: "WeakKeyDictionary[Any, Vocabulary]" = WeakKeyDictionary()
_CACHE_LOCK = threading.Lock()


@dataclass(frozen=True)
class TokenTable:
    """A row for each token, and a last one, `blank`, that stands for no token."""

    key: Tensor  # of the token's piece
    shift: Tensor
    leading_key: Tensor  # of the piece without the space before it
    glues: Tensor  # it starts with a letter or a trailing byte, so it lengthens a word that is open
    leaves_open: Tensor  # it ends with a letter, an apostrophe or part of a character
    changes_word: Tensor  # it glues, and is more than an inflection
    is_space: Tensor
    is_short: Tensor  # one or two Latin letters, one other character, or part of one
    is_content: Tensor
    is_digits: Tensor
    is_protected: Tensor  # a number, the bare space before one, a negation or a special token
    is_capitalised: Tensor  # and no function word, so that inside a sentence it is a name or begins one
    ends_sentence: Tensor  # or is blank
    opens_code: Tensor  # it holds a backtick or a brace
    text_keys: Tensor  # [texts]: the distinct leading keys, sorted
    alike: Tensor  # [texts + 1, most alike]: the tokens that are a word in some case or spacing, and blanks

    @property
    def blank(self) -> int:
        return len(self.key) - 1

    def to(self, device: torch.device) -> Self:
        return type(self)(*(getattr(self, field.name).to(device) for field in fields(self)))

    def tokens_of(self, keys: Tensor) -> Tensor:
        """[..., most alike]: the single tokens whose text has each key."""
        return self.alike[find(self.text_keys, keys)]

    def starts_word(self, ids: Tensor) -> Tensor:
        """[rows, length] -> the same: whether each token is not the rest of the word before it."""
        after_open = torch.nn.functional.pad(self.leaves_open[ids], (1, 0))[:, :-1]
        return ~(self.glues[ids] & after_open)

    def runs(self, ids: Tensor, longest: int) -> Tensor:
        """[rows, length] -> [rows, length, longest]: keys of the last 1, 2, ... tokens at each position.

        A run that starts inside a word gets the key of a blank, which no word has.
        """
        ids = torch.nn.functional.pad(ids, (longest, 0), value=self.blank)
        tokens = ids.unfold(1, longest + 1, 1).flip(-1)  # latest first, and one before the run
        own, before = tokens[..., :-1], tokens[..., 1:]
        shifts = torch.nn.functional.pad(self.shift[tokens[..., :-2]].cumprod(-1), (1, 0), value=1)
        shifted = self.key[own] * shifts
        keys = shifted.cumsum(-1).sub_(shifted).addcmul_(self.leading_key[own], shifts)
        return torch.where(self.glues[own] & self.leaves_open[before], self.key[-1], keys)


class Vocabulary:
    """What is worked out once for a tokenizer. Get one with `Vocabulary.of`."""

    def __init__(self, tokenizer: Any) -> None:
        self.codec = Codec(tokenizer)
        pieces, capitals = read_pieces(tokenizer, self.codec)
        self.pieces = [*pieces, NO_TEXT]
        self.texts = [piece.decode(errors="replace") for piece in self.pieces]
        self.table = _tabulate(self.pieces, self.texts, [*capitals, False])
        self.thinking_tags = Reasoning(tokenizer).tags
        self.has_pieces = bool(self.table.glues.any())  # false for a tokenizer of whole words
        self.spellings: dict[str, Any] = {}  # filled by the projection, as words come up
        self._zipfs: dict[str, Tensor] = {}

    @classmethod
    def of(cls, tokenizer: Any) -> "Vocabulary":
        with _CACHE_LOCK:
            known = _CACHE.get(tokenizer)
            if known is None or known.table.blank != len(tokenizer):  # tokens may have been added since
                known = _CACHE[tokenizer] = cls(tokenizer)
            return known

    def zipfs(self, language: str) -> Tensor:
        """[tokens]: how common each token's text is as a word of its own."""
        if language not in self._zipfs:
            self._zipfs[language] = torch.tensor(
                [
                    _BYTE_FRAGMENT_ZIPF if "\ufffd" in text else lexicon.zipf(text.strip(), language)
                    for text in self.texts
                ],
                dtype=torch.float32,
            )
        return self._zipfs[language]


def fit(values: Tensor, width: int) -> Tensor:
    """Per-token values, cut or padded with zeros to a model's output, which may have spare rows."""
    return torch.nn.functional.pad(values, (0, width - values.shape[-1]))


def _tabulate(pieces: list[bytes], texts: list[str], capitals: list[bool]) -> TokenTable:
    key, shift = keys_and_shifts(pieces)
    leading_key, _ = keys_and_shifts([piece.lstrip() for piece in pieces])
    text_keys, text_of, counts = leading_key.unique(return_inverse=True, return_counts=True)
    by_text = text_of.argsort(stable=True)
    rank = torch.arange(len(pieces)) - (counts.cumsum(0) - counts)[text_of[by_text]]
    kept = (rank < _MOST_ALIKE) & torch.tensor([any(map(str.isalnum, text)) for text in texts])[by_text]
    alike = torch.full((len(text_keys) + 1, max(rank[kept].tolist(), default=0) + 1), len(pieces) - 1)
    alike[text_of[by_text][kept], rank[kept]] = by_text[kept]

    stripped = [text.strip() for text in texts]
    glues = torch.tensor(
        [is_spaced_letter(text[0]) or 0x80 <= piece[0] < 0xC0 for piece, text in zip(pieces, texts, strict=True)]
    )
    is_content = torch.tensor([lexicon.is_content(text) for text in stripped])
    return TokenTable(
        key=key,
        shift=shift,
        leading_key=leading_key,
        glues=glues,
        leaves_open=torch.tensor([is_spaced_letter(text[-1]) or text[-1] in "'\ufffd" for text in texts]),
        changes_word=torch.tensor([is_spaced_letter(text[0]) and text not in _INFLECTIONS for text in texts]),
        is_space=torch.tensor([not text for text in stripped]),
        is_short=torch.tensor([len(text) <= (2 if text.isascii() else 1) or "\ufffd" in text for text in stripped]),
        is_content=is_content,
        is_digits=torch.tensor([text.isdigit() for text in stripped]),
        is_protected=torch.tensor([text in ("\0", "") or lexicon.is_number_or_negation(text) for text in stripped]),
        is_capitalised=torch.tensor(capitals) & (is_content | torch.tensor([text in _INITIALS for text in stripped])),
        ends_sentence=torch.tensor([bool(_SENTENCE_END.search(text)) for text in texts]),
        opens_code=torch.tensor(["`" in text or "{" in text for text in texts]),
        text_keys=text_keys,
        alike=alike,
    )
