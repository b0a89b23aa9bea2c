"""Which tokens would complete a banned word, after any text. It works on text, so no way of splitting gets past it."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from hf_relatedness.text import lexicon
from hf_relatedness.text.inflections import inflections
from hf_relatedness.text.words import fold, is_spaced_letter
from hf_relatedness.tokens.pieces import NO_TEXT
from hf_relatedness.tokens.vocabulary import Vocabulary

_UNSEEN = regex.compile(r"[\u0300-\u036f\p{Cf}]+")  # accents, and marks of no width
_GAP = regex.compile(r"[\s\p{Pd}_*]+")  # what may stand between the words of a phrase
_MARK = regex.compile(r"[\p{P}\p{S}]")  # a tokenizer of words sets these apart: "node . js"
_SHORTEST_START = 4  # letters
_LAST = "\U0010ffff"
_BYTES_A_CHARACTER = 8  # at most, with its accents or as one of a run of spaces


class BannedTokens:
    def __init__(self, terms: Sequence[str], vocabulary: Vocabulary) -> None:
        self._index = _index_of(vocabulary)
        forms = {form for term in terms for form in inflections(term)}
        forms |= {_MARK.sub(spaced, form) for form in forms for spaced in (r" \g<0>", r"\g<0> ", r" \g<0> ")}
        self._forms = {_plain(form).strip() for form in forms} - {""}
        self._longest = max(map(len, self._forms), default=0)
        self._starts = set(filter(None, map(self._telling_start, self._forms)))
        self._sorted = sorted(self._forms | self._starts)
        self._after = lru_cache(1_024)(self._tokens_after)

        inside = {token for form in self._sorted for token in self._holding(form, form, inside=True)}
        self._whole = [  # the tokens that hold all of a form: between words, and where they would lengthen a word
            inside.union(*(self._holding(form, form) for form in forms))
            for forms in (self._sorted, [form for form in self._sorted if not is_spaced_letter(form[0])])
        ]

    def after(self, reply: Sequence[int]) -> list[int]:
        pieces = self._index.pieces
        written = b"".join(pieces[token] for token in reply if token < len(pieces))
        written = written[-(self._longest + 2) * _BYTES_A_CHARACTER :]
        text = _plain(written.decode(errors="replace"))
        begun = tuple(text[at:] for at in _word_starts(text, self._longest) if _beginning_with(text[at:], self._sorted))
        banned = self._after(begun, bool(text) and is_spaced_letter(text[-1]))
        if not text.endswith("\ufffd"):
            return banned
        # The next token finishes a character, so its text cannot be known without this one's.
        return banned + [token for token in self._index.finishers if self._holds(written, token)]

    def _tokens_after(self, begun: tuple[str, ...], is_in_word: bool) -> list[int]:
        banned = set(self._whole[is_in_word])
        for written in begun:
            for form in _beginning_with(written, self._sorted):
                for space in ("", " ")[: (form != written) + written.endswith(" ")]:
                    banned.update(self._holding(space + form[len(written) :], form))
        return sorted(banned)

    def _holding(self, rest: str, form: str, inside: bool = False) -> Iterator[int]:
        """The tokens that write the `rest` of `form`, and do not make another word of it."""
        entries = self._index.inner if inside else self._index.whole
        for own, token in entries[bisect_left(entries, (rest,)) : bisect_left(entries, (rest + _LAST,))]:
            if form in self._starts or _is_boundary(own, len(rest)):
                yield token

    def _holds(self, written: bytes, token: int) -> bool:
        text = _plain((written + self._index.pieces[token]).decode(errors="replace"))
        starts = _word_starts(text, self._longest + len(self._index.pieces[token]))
        ends = [end for end in range(len(text) + 1) if _is_boundary(text, end)][-len(self._index.pieces[token]) - 1 :]
        return any(text[start:end] in self._forms for start in starts for end in ends)

    def _telling_start(self, form: str) -> str | None:
        """No word but "shrimp" begins with "shrim". Stopped only at the "p", a model would go on to misspell it."""
        if not (form.isascii() and form.isalpha()):
            return None
        for start in (form[:length] for length in range(_SHORTEST_START, len(form))):
            rivals = _beginning_with(start, lexicon.alphabetical_words("en"))
            if rivals and all(rival.partition("'")[0] in self._forms for rival in rivals):
                return start
        return None


class _PieceIndex:
    """The tokens' texts in sorted order: from their start, and from each word that starts inside them."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        tags = [tag.lower().encode() for tag in vocabulary.thinking_tags]
        pieces = (token.piece for token in vocabulary.tokens)
        self.pieces = [b"" if piece == NO_TEXT else b" " if piece in tags else piece for piece in pieces]
        self.finishers = [token for token, piece in enumerate(self.pieces) if piece and 0x80 <= piece[0] < 0xC0]
        texts = [_plain(piece.decode(errors="replace")) for piece in self.pieces]
        self.whole = sorted((text, token) for token, text in enumerate(texts))
        self.inner = sorted(
            (text[at:], token) for token, text in enumerate(texts) for at in _word_starts(text, len(text)) if at
        )


_index_of = lru_cache(4)(_PieceIndex)


def _beginning_with(start: str, ordered: list[str]) -> list[str]:
    return ordered[bisect_left(ordered, start) : bisect_left(ordered, start + _LAST)]


def _plain(text: str) -> str:
    text = fold(text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _UNSEEN.sub("", unicodedata.normalize("NFD", text)))
    return str(_GAP.sub(" ", text))


def _word_starts(text: str, reach: int) -> list[int]:
    return [at for at in range(max(0, len(text) - reach), len(text)) if text[at] != " " and _is_boundary(text, at)]


def _is_boundary(text: str, at: int) -> bool:
    return not (0 < at < len(text) and is_spaced_letter(text[at - 1]) and is_spaced_letter(text[at]))
