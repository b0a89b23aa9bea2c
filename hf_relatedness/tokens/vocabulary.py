"""What is known of each token of a tokenizer, so that a decoding step can think in words."""

import re
import threading
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hf_relatedness.text import lexicon
from hf_relatedness.text.words import is_spaced_letter
from hf_relatedness.tokens.pieces import NO_TEXT, Codec, read_pieces
from hf_relatedness.tokens.reasoning import Reasoning

_INFLECTIONS = {"s", "es", "ed", "ing"}
_INITIALS = set("bcdefghjklmnopqrstuvwxyz")
_SENTENCE_END = re.compile(r"""[.!?。\n\0]["')\s]*$""")
_MOST_VARIANTS = 8
_CACHE: "WeakKeyDictionary[Any, Vocabulary]" = WeakKeyDictionary()
_CACHE_LOCK = threading.Lock()


class Token(NamedTuple):
    piece: bytes  # the folded text that it adds, with the space that it brings
    bare: bytes  # without that space
    raw: str  # unfolded and without any spaces, also of a special token: where tags are looked for
    joins_word: bool  # it starts with a letter or a trailing byte, so it lengthens a word that is open
    leaves_open: bool  # it ends with a letter, an apostrophe or part of a character
    changes_word: bool  # it starts with a letter, and is more than an inflection
    is_content: bool
    is_protected: bool  # a number, the bare space before one, a negation or a special token
    is_capitalised: bool  # and no function word, so that inside a sentence it is a name or begins one
    ends_sentence: bool

    @staticmethod
    def of(piece: bytes, decoded: str) -> "Token":
        text = piece.decode(errors="replace")
        word, starts_with_letter = text.strip(), is_spaced_letter(text[0])
        is_content = lexicon.is_content(word)
        return Token(
            piece,
            piece.lstrip(),
            "".join(decoded.split()),
            joins_word=starts_with_letter or 0x80 <= piece[0] < 0xC0,
            leaves_open=is_spaced_letter(text[-1]) or text[-1] in "'\ufffd",
            changes_word=starts_with_letter and text not in _INFLECTIONS,
            is_content=is_content,
            is_protected=word in ("\0", "") or lexicon.is_number_or_negation(word),
            is_capitalised=decoded.lstrip()[:1].isupper() and (is_content or word in _INITIALS),
            ends_sentence=bool(_SENTENCE_END.search(text)),
        )

    @property
    def text(self) -> str:
        return self.piece.decode(errors="replace")


NO_TOKEN = Token.of(NO_TEXT, "")  # before a reply's first, and for the spare rows of a model's output


class Vocabulary:
    """What is worked out once for a tokenizer. Get one with `Vocabulary.of`."""

    def __init__(self, tokenizer: Any) -> None:
        self.codec = Codec(tokenizer)
        self.tokens = list(map(Token.of, *read_pieces(tokenizer, self.codec)))
        self.thinking_tags = Reasoning(tokenizer).tags
        self.has_pieces = any(token.joins_word for token in self.tokens)  # false for a tokenizer of whole words
        self.word_changers = np.flatnonzero([token.changes_word for token in self.tokens])
        self.variants: dict[bytes, tuple[int, ...]] = {}  # a word -> the tokens that are it, in any case or spacing
        for number, token in enumerate(self.tokens):
            if any(map(str.isalnum, token.text)):
                self.variants[token.bare] = (*self.variants.get(token.bare, ()), number)[:_MOST_VARIANTS]

    @classmethod
    def of(cls, tokenizer: Any) -> "Vocabulary":
        with _CACHE_LOCK:
            known = _CACHE.get(tokenizer)
            if known is None or len(known.tokens) != len(tokenizer):  # tokens may have been added since
                known = _CACHE[tokenizer] = cls(tokenizer)
            return known

    def __getitem__(self, token: int) -> Token:
        return self.tokens[token] if 0 <= token < len(self.tokens) else NO_TOKEN
