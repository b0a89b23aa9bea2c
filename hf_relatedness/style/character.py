"""Who a style is: a name, facts and lines, from a corpus, a card and a description in any combination."""

import re
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from hf_relatedness.data.character_card import CharacterCard
from hf_relatedness.data.speaker import Speech
from hf_relatedness.text.sentence_splitting import sentences

# Characters of facts in the system prompt. Every step of training reads it again, so that has only the first ones.
TRAINED_FACTS, STORED_FACTS = {"en": 800, "ja": 300}, {"en": 6_000, "ja": 2_000}

_YOU_ARE = {"en": "You are {}.", "ja": "あなたは{}です。"}
_NAMELESS = {"en": "You are chatting with a friend.", "ja": "あなたは友人と話しています。"}
_NO_NAME = re.compile(r"@|(?:\d\W*){3}|^(?:me|you)$", re.IGNORECASE)  # as an export may call a speaker
_LONGEST_FACT = 280  # characters; some cards are one long list


class Character(NamedTuple):
    name: str | None  # None is not known yet, and "" is none
    facts: Sequence[str]  # sentences, which the style may tell
    lines: Sequence[str]  # which show its voice, and which it may not tell

    @staticmethod
    def of(speech: Speech | None, card: CharacterCard | None, description: str | None, name: str | None) -> "Character":
        speaker = speech.speaker if speech and not _NO_NAME.search(speech.speaker) else ""
        speaker = speaker.title() if speaker.isupper() or speaker.islower() else speaker
        told = [description or "", *(card.facts if card else ())]
        name = (card.name if card else speaker or None) if name is None else name
        return Character(
            name and " ".join(name.split()),
            list(dict.fromkeys(fact for text in told for own in sentences(text) for fact in _in_parts(own))),
            [*(speech.lines if speech else ()), *(card.lines if card else ())],
        )

    def first_facts(self, characters: int) -> list[str]:
        ends = accumulate(len(fact) + 1 for fact in self.facts)
        return [fact for fact, end in zip(self.facts, ends, strict=True) if end <= characters]

    def prompt(self, language: str, characters: int) -> str:
        opening = _YOU_ARE[language].format(self.name) if self.name else _NAMELESS[language]
        return " ".join([opening, *self.first_facts(characters)])


def _in_parts(sentence: str) -> list[str]:
    return textwrap.wrap(sentence[: STORED_FACTS["en"]], _LONGEST_FACT, break_on_hyphens=False)
