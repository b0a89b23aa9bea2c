"""From who said what to what was said in reply."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby, pairwise
from typing import Any, NamedTuple

from hf_relatedness.data import json_values
from hf_relatedness.data.cells import is_list, text_of
from hf_relatedness.text.words import JAPANESE_LETTER

USERS, ASSISTANTS = {"user", "human"}, {"assistant", "gpt", "bot", "model", "chatgpt", "ai"}
SYSTEMS = {"system", "developer"}
NOT_SPOKEN = {*SYSTEMS, "tool", "function", "observation", "function_call", "ipython"}

Pairs = list[tuple[str, str]]  # of an utterance and its response
Skipped = Counter[str]  # the rows that gave no pair, by the reason


class Exchange(NamedTuple):
    utterance: str
    response: str | None = None
    speaker: str | None = None  # who says the response
    history: tuple[str, ...] = ()  # the turns before the utterance: the user's and the other's, alternating
    system: str | None = None

    @property
    def messages(self) -> list[dict[str, str]]:
        """The conversation up to the response."""
        said = [(("user", "assistant")[place % 2], text) for place, text in enumerate((*self.history, self.utterance))]
        system = [("system", self.system)] if self.system else []
        return [{"role": role, "content": text} for role, text in system + said]


class Turn(NamedTuple):
    speaker: str | None
    text: str


def exchanges_of(turns: Iterable[Turn | None], skipped: Skipped) -> Iterator[Exchange]:
    """Each turn after someone else's. None ends a dialogue, and one speaker's turns in a row are one."""
    before: str | None = None
    for speech, following in pairwise(_speeches(turns, skipped)):
        text = joined(speech[1]) if speech else ""
        if speech and before:
            yield Exchange(before, text, speech[0])
        elif speech and not following:
            skipped["with no other speaker in the dialogue"] += len(speech[1])
        before = text


def conversations_of(turns: Iterable[Turn | None], skipped: Skipped) -> Iterator[Exchange]:
    """Each dialogue once, at the user's last turn. Whoever speaks first is the user, unless named as an assistant."""
    for is_dialogue, group in groupby(turns, bool):
        if not is_dialogue:
            continue
        said = [turn for turn in group if turn]
        system = "\n\n".join(turn.text for turn in said if turn.speaker in SYSTEMS)
        spoken = [turn for turn in said if turn.speaker not in SYSTEMS]
        # An empty turn with no speaker keeps its place, or the sides would swap.
        speeches = list(_speeches(spoken, skipped))[:-1]
        texts = [joined(speech[1]) if speech else "" for speech in speeches]
        if speeches and speeches[0] and (speeches[0][0] or "").lower() in ASSISTANTS:
            texts.insert(0, "")  # a greeting answers an empty message
        response = texts.pop() if texts and len(texts) % 2 == 0 else None
        if any(texts):
            yield Exchange(texts[-1], response, None, tuple(texts[:-1]), system or None)
        else:
            skipped["with no message of the user's"] += 1


def history_of(value: Any) -> tuple[str, ...]:
    """The texts of a `history` field: a list of turns, of pairs or of messages, which a table's cell holds as JSON."""
    if isinstance(value, str) and is_list(parsed := json_values.parse(value)):
        value = parsed
    if not is_list(value):
        return (text,) if (text := text_of(value, "history")) else ()
    turns = [turn for item in value for turn in (item if is_list(item) else [item])]
    spoken = [turn for turn in turns if not (isinstance(turn, Mapping) and str(turn.get("role")) in NOT_SPOKEN)]
    texts = [turn.get("content", turn) if isinstance(turn, Mapping) else turn for turn in spoken]
    return tuple(text_of(text, "history") or "" for text in texts)


def _speeches(turns: Iterable[Turn | None], skipped: Skipped) -> Iterator[tuple[str | None, list[str]] | None]:
    """One speaker's turns in a row, with None where a dialogue ends."""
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
        if parts:
            yield speaker, parts
        if turn is None:
            yield None
        speaker, parts = (turn.speaker, [turn.text.strip()]) if turn else (None, [])


def joined(parts: list[str]) -> str:
    """Japanese takes no space at a line break."""
    spaces = (" " * (place > 0 and not JAPANESE_LETTER.match(part)) for place, part in enumerate(parts))
    return "".join(space + part for space, part in zip(spaces, parts, strict=True))
