"""Which tokens lead into a related word at this point of a reply, and how related that word is."""

from collections.abc import Collection, Mapping

import numpy as np

from hf_relatedness.decoding.scores import Floats
from hf_relatedness.tokens.spelling import Spelling, spell
from hf_relatedness.tokens.vocabulary import Vocabulary


class RelatedTokens:
    """Each token that a plan can ever boost has a slot. A step costs a few array operations over the slots."""

    def __init__(
        self, related: Mapping[str, float], vocabulary: Vocabulary, language: str, never_first: Collection[int]
    ) -> None:
        spellings = spell(related, vocabulary, language)
        self.words = {spelling.text: spelling for spelling in spellings}
        self.next_tokens: dict[bytes, dict[int, float]] = {}  # a word so far -> the r of each token that goes on
        first: dict[int, float] = {}
        for spelling, score in zip(spellings, related.values(), strict=True):
            for token, share in spelling.first:
                first[token] = max(first.get(token, 0), score * share * (token not in never_first))
            for so_far, token in spelling.later:
                following = self.next_tokens.setdefault(so_far, {})
                following[token] = max(following.get(token, 0), score)
                first.setdefault(token, 0)
        self.slots = {token: slot for slot, token in enumerate(first)}
        self.tokens = np.fromiter(first, np.intp)  # [slots], as are the rest
        self._between_words = np.fromiter(first.values(), np.float32)
        # Inside a word, only a token that brings its own space can start another: no "book" after " note".
        self._inside_word = self._between_words * np.array([not vocabulary[token].joins_word for token in first], bool)

    def relatedness(self, is_in_word: bool, following: Mapping[int, float]) -> Floats:
        """[slots]: the r of eq. 6 at this step; the caller's to change."""
        found = (self._inside_word if is_in_word else self._between_words).copy()
        for token, score in following.items():
            found[self.slots[token]] = max(found[self.slots[token]], score)
        return found

    def slots_of(self, word: Spelling) -> list[int]:
        """Those of every token of every spelling of it."""
        return [self.slots[token] for token, _ in word.first] + [self.slots[token] for _, token in word.later]
