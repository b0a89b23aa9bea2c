"""One system's replies, with what they answer and what they are compared with, split into words once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.metrics.ngrams import NGrams
from hf_relatedness.metrics.statistic import Unavailable
from hf_relatedness.text import lexicon
from hf_relatedness.text.sentences import Sentences, numbering
from hf_relatedness.text.words import SPLITTINGS


class Sample:
    def __init__(
        self, replies: Sequence[str], utterances: Sequence[str] | None, references: Sequence[str] | None, language: str
    ) -> None:
        self.reply_texts = replies
        self.language = language
        self.splitting = f"words:{SPLITTINGS[language]}"  # for signatures
        self._utterance_texts = utterances
        self._reference_texts = references
        self._numbers = numbering()

    def __len__(self) -> int:
        return len(self.reply_texts)

    def subset(self, rows: Sequence[int]) -> "Sample":
        if len(rows) == len(self):
            return self

        def take(texts: Sequence[str] | None) -> list[str] | None:
            return None if texts is None else [texts[row] for row in rows]

        replies = [self.reply_texts[row] for row in rows]
        return Sample(replies, take(self._utterance_texts), take(self._reference_texts), self.language)

    @property
    def utterance_texts(self) -> Sequence[str]:
        if self._utterance_texts is None:
            raise Unavailable("there are no utterances")
        return self._utterance_texts

    @property
    def given_texts(self) -> list[str]:
        """The utterances and references, as far as there are any."""
        return [*(self._utterance_texts or ()), *(self._reference_texts or ())]

    @cached_property
    def referenced_rows(self) -> list[int]:
        rows = [row for row, text in enumerate(self._reference_texts or ()) if text.strip()]
        if not rows:
            raise Unavailable("there are no references")
        return rows

    @cached_property
    def replies(self) -> Sentences:
        return Sentences.split(self.reply_texts, self.language, self._numbers)

    @cached_property
    def utterances(self) -> Sentences:
        return Sentences.split(self.utterance_texts, self.language, self._numbers)

    @cached_property
    def references(self) -> Sentences:
        return Sentences.split(self._reference_texts or [""] * len(self), self.language, self._numbers)

    @cached_property
    def ngrams(self) -> NGrams:
        return NGrams(self.replies, self.references)

    @cached_property
    def is_content(self) -> NDArray[np.bool_]:
        """By word number, for at least the words of the replies."""
        return np.array([lexicon.is_content(word) for word in self.replies.numbers], dtype=bool)
