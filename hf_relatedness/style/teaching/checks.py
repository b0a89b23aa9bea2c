"""Whether a rewritten reply still says what its draft did, and nothing that it should not."""

import re
from collections.abc import Sequence

from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.models.sentence_encoder import SentenceEncoder
from hf_relatedness.style.teaching.drafts import Draft
from hf_relatedness.style.teaching.privacy import Privacy
from hf_relatedness.text import lexicon, words
from hf_relatedness.text.offensive import is_offensive

_LEAST_LIKENESS = 0.4  # the cosine between a draft and its rewriting
_NOT_SPEECH = re.compile(r"[\n*(){}\[\]<>|]")  # stage directions and notes
# Where a draft has none of these, one may mean that the speaker has taken the user's life for its own.
_OF_ITSELF = re.compile(r"\b(?:I|me|[Ww]e|[Oo]ur)\b|(?<!, )\b[Mm]y\b")
_NO_AI = re.compile(r"(?:\bno|\bnot|n't|\bnor)(?: \w+)? AI|AI(?:では|じゃ)")
_MUST_STAY = re.compile(r"\d+|(?<=[a-z,] )(?!I\b)[A-Z]\w+|AI")


class Checks:
    def __init__(self, privacy: Privacy, name: str, language: str) -> None:
        self._name = set(words.split(name, language))
        self._privacy, self._language = privacy, language
        self._encoder = SentenceEncoder.loaded(DEFAULT_ENCODERS[language])

    def likeness(self, drafts: Sequence[Draft], replies: Sequence[str]) -> list[float]:
        """Of each reply to its draft, from 0 to 1; it is 0 for one that may not be used."""
        if not drafts:
            return []
        plain, rewritten = self._encoder.embed([draft.reply for draft in drafts]), self._encoder.embed(replies)
        found = zip(drafts, replies, (plain * rewritten).sum(1).tolist(), strict=True)
        return [self._judged(*own) for own in found]

    def _judged(self, draft: Draft, reply: str, cosine: float) -> float:
        if cosine < _LEAST_LIKENESS or not self._is_usable(draft, reply):
            return 0.0
        return cosine / 2 if _OF_ITSELF.search(reply) and not _OF_ITSELF.search(draft.reply) else cosine

    def _is_usable(self, draft: Draft, reply: str) -> bool:
        own, plain = (words.split(text, self._language) for text in (reply, draft.reply))
        if not own or _NOT_SPEECH.search(reply) or any(map(is_offensive, set(own) - set(plain))):
            return False
        if not self._privacy.may_be_said(reply, f"{draft.message} {draft.reply}"):
            return False
        if draft.kind == "chat":
            return "?" in words.fold(reply) or "?" not in words.fold(draft.reply)  # else it has answered itself
        # The others have a right answer: its names and numbers stay, and so does a denial.
        facts = {
            *words.split(" ".join(_MUST_STAY.findall(draft.reply)), self._language),
            *self._name.intersection(plain),
        }
        if not facts.union(filter(lexicon.is_number, plain)) <= set(own) or _NO_AI.search(reply):
            return False
        denies, denied = (any(map(lexicon.is_negation, text[1:])) for text in (own, plain))  # "No worries" is none
        return denies >= denied
