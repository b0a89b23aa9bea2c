"""What one speaker says in a source of dialogue."""

import difflib
import re
from collections import Counter
from typing import NamedTuple

from hf_relatedness.base.errors import InputError
from hf_relatedness.data.dialogue import PairSource, as_dialogues
from hf_relatedness.data.turns import ASSISTANTS, USERS
from hf_relatedness.text.words import fold

_MOST_LISTED = 20
_TURN_NUMBER = re.compile(r"_\d+$")  # "operator_12"


class Speech(NamedTuple):
    pairs: list[tuple[str, str]]  # the utterance is empty where the source has only the speaker's lines
    speaker: str = ""  # where the source names one

    @property
    def lines(self) -> list[str]:
        return [response for _, response in self.pairs]


def read_speaker(source: PairSource, speaker: str | None = None) -> Speech:
    """Each line of `speaker` after someone else's; or every response, or line, of a source that names only one."""
    dialogues = as_dialogues(source)
    exchanges = list(dialogues.exchanges(needs_responses=True, of_users=speaker is not None))
    names = {own.speaker: _TURN_NUMBER.sub("", own.speaker).strip() for own in exchanges if own.speaker}
    counts = Counter(fold(names[own.speaker]) for own in exchanges if own.speaker)
    shown = {fold(name): name for name in names.values()}
    if speaker is not None and not counts:
        raise InputError(f"{dialogues.name} names no speakers; leave out --speaker, or give --column speaker=NAME")
    if speaker is None and len(counts.keys() - ASSISTANTS - USERS) > 1:
        raise InputError(f"{dialogues.name} has several speakers; choose one with --speaker: {_listed(counts, shown)}")
    if speaker is not None:
        wanted = fold(speaker).strip()
        chosen = {written for written, name in names.items() if wanted in (fold(name), fold(written))}
        if not chosen:
            close = [shown[name] for name in difflib.get_close_matches(wanted, counts, 1)]
            guess = f" (did you mean {close[0]!r}?)" if close else ""
            raise InputError(
                f"{dialogues.name} has no speaker {speaker!r} who replies{guess}; it has {_listed(counts, shown)}"
            )
        exchanges = [own for own in exchanges if own.speaker in chosen]

    has_pairs = any(own.response is not None for own in exchanges)
    pairs = [(own.utterance, own.response or "") if has_pairs else ("", own.utterance) for own in exchanges]
    pairs = [(utterance.strip(), response.strip()) for utterance, response in pairs if response.strip()]
    if not pairs:
        raise InputError(f"{dialogues.name} has no lines")
    said_by = {fold(names[own.speaker]) for own in exchanges if own.speaker} - ASSISTANTS - USERS
    return Speech(pairs, shown[min(said_by)] if said_by else "")


def _listed(counts: Counter[str], shown: dict[str, str]) -> str:
    listed = ", ".join(f"{shown[name]:.40} ({count:,})" for name, count in counts.most_common(_MOST_LISTED))
    return listed + f" and {len(counts) - _MOST_LISTED:,} more" * (len(counts) > _MOST_LISTED)
