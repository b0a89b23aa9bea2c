"""From who said what to what was said in reply."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from hf_relatedness.text.words import JAPANESE_LETTER

USERS, ASSISTANTS = {"user", "human"}, {"assistant", "gpt", "bot", "model", "chatgpt", "ai"}
NOT_SPOKEN = {"system", "developer", "tool", "function", "observation", "function_call", "ipython"}

Pairs = list[tuple[str, str]]  # of an utterance and its response
Skipped = Counter[str]  # the rows that gave no pair, by the reason


class Exchange(NamedTuple):
    utterance: str
    response: str | None = None
    speaker: str | None = None  # who says the response


class Turn(NamedTuple):
    speaker: str | None
    text: str


def exchanges_of(turns: Iterable[Turn | None], skipped: Skipped) -> Iterator[Exchange]:
    """Each turn after someone else's. None ends a dialogue, and one speaker's turns in a row are one."""
    before: str | None = None
    speaker: str | None = None
    parts: list[str] = []
    for turn in chain(turns, [None]):
        if turn and not turn.text.strip():
            skipped["with no text"] += 1
            if turn.speaker:
                continue
            turn = None  # its neighbours are then of one speaker, and no pair
        if turn and parts and turn.speaker and speaker and turn.speaker.casefold() == speaker.casefold():
            parts.append(turn.text.strip())
            continue
        if parts and before is not None:
            yield Exchange(before, joined(parts), speaker)
        elif parts and turn is None:
            skipped["with no other speaker in the dialogue"] += len(parts)
        before = joined(parts) if parts and turn else None
        speaker, parts = (turn.speaker, [turn.text.strip()]) if turn else (None, [])


def joined(parts: list[str]) -> str:
    """Japanese takes no space at a line break."""
    spaces = (" " * (place > 0 and not JAPANESE_LETTER.match(part)) for place, part in enumerate(parts))
    return "".join(space + part for space, part in zip(spaces, parts, strict=True))
