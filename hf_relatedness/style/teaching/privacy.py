"""Names, numbers and addresses. A teacher is shown none of a corpus's, and a reply that has a new one is dropped."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from hf_relatedness.text import lexicon, words
from hf_relatedness.text.inflections import is_in_dictionary

_NUMBER, _ON_THE_WEB = re.compile(r"\d|[〇一二三四五六七八九]{3}"), re.compile(r"@|://|\w\.[a-z]{2,}\b")
_INSIDE_SENTENCE = re.compile(rf"(?<=[^\W_] |[,;] )(?!I\b|O\b){words.WORD}")
_HABIT = 3  # lines in which an unknown word must come, to be a way of talking


class Privacy:
    """`told` are the texts whose names and numbers a style may use."""

    def __init__(self, lines: Sequence[str], told: str, language: str) -> None:
        self._language, self._told = language, set(words.split(told, language))
        uses = Counter(word for line in lines for word in set(words.split(line, language)))
        inside = Counter(word for line in lines for word in _INSIDE_SENTENCE.findall(line))
        self._names = {
            words.fold(own) for own, count in inside.items() if own.istitle() and count > inside[own.lower()]
        }
        self._names |= {name for line in lines for name in self._japanese_names(line)}
        rare = (word for word, count in uses.items() if count < _HABIT and not words.JAPANESE_LETTER.match(word))
        self._unknown = {word for word in rare if not is_in_dictionary(word)}  # names, or else slang
        self._own = uses.keys()

    def add_names(self, names: Iterable[str]) -> None:
        """Those that a teacher found: a chat seldom gives them capitals."""
        found = {word for name in names for word in words.split(name, self._language)}
        self._names |= set(filter(lexicon.is_content, found & self._own))

    def may_be_shown(self, text: str, allowed: str = "") -> bool:
        """Whether all names and numbers in `text` are in `allowed`, or were told."""
        new = self._new_words(text, allowed)
        capitals = {words.fold(word) for word in _INSIDE_SENTENCE.findall(text) if word[0].isupper()} - self._own
        has_contact = _ON_THE_WEB.search(text) or any(map(_NUMBER.search, new))
        return not (has_contact or new & self._names or new & capitals.union(self._japanese_names(text)))

    def may_be_said(self, text: str, allowed: str = "") -> bool:
        """The same, and it has no rare word of the corpus that a dictionary lacks."""
        return self.may_be_shown(text, allowed) and not self._new_words(text, allowed) & self._unknown

    def _new_words(self, text: str, allowed: str) -> set[str]:
        return set(words.split(text, self._language)) - self._told - set(words.split(allowed, self._language))

    def _japanese_names(self, text: str) -> list[str]:
        return words.japanese_names(text) if self._language == "ja" else []
