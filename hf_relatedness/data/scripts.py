"""Scripts and chat logs in which each speech, of one line or several, starts with its speaker's name."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from hf_relatedness.data.turns import ASSISTANTS, NOT_SPOKEN, USERS, Skipped, Turn, joined

_ASIDE = r"[(\[（][^()\[\]（）]{1,60}[)\]）]"
_NAME = r"[^\W\d_][\w.'’・\-]{0,24}(?:[ \u3000][\w.'’\-]{1,20}){0,3}"
_STAMP = r"\u200e?\[?\d[\d:./\-, ]{3,22}(?:\s?[AaPp]\.?[Mm]\.?)?\]?(?: -)? "
_LABELS = [
    re.compile(rf"{_STAMP}(?P<name>[^:]{{1,40}}): (?P<said>.*)"),
    re.compile(rf"(?:### |\*\*)?(?P<name>{_NAME}) ?(?:{_ASIDE})?\*{{0,2}} ?(?::(?!//|\d\d)\*{{0,2}}|：)(?P<said>.*)"),
    re.compile(rf"(?P<name>{_NAME})\s?(?:{_ASIDE})?「(?P<said>(?:[^「」]|「[^「」]*」)*)(?:」(?:{_ASIDE})?)?"),
    re.compile(rf"(?P<name>[A-Z]{{2}}[A-Z' \-]{{1,28}})(?: {_ASIDE})?(?:\.?$|\. (?=[A-Z\[_]))(?P<said>.*)"),  # a play's
]
_DIRECTION = re.compile(r"\[[^\[\]]*\]\.?|\([^()]*\)\.?|（[^（）]*）")
_HEADING = re.compile(
    r"(?i:\[?(?:act|scene|episode|dialog(?:ue)?|conversation) (?:[\divx]+|one|two|three|four|five)(?:[.:\]]|$))"
    r"|(?i:\[?scene:)|(?:ACT|SCENE) |(?:INT|EXT)\. |#+ (?!\w+:)|[-=*_]{3,}$|[○◯■]"
)


def labelled(line: str) -> Turn | None:
    """The speaker and the speech, if the line starts with a name. "The point is: ..." does not."""
    line = line.strip()
    if _HEADING.match(line):
        return None
    for kind, pattern in enumerate(_LABELS):
        if found := pattern.fullmatch(line):
            is_phrase = kind > 0 and sum(word.islower() for word in found["name"].split()[1:] if len(word) > 1) > 1
            return None if is_phrase else Turn(found["name"].strip(), found["said"].strip())
    return None


def is_script(head: Sequence[str]) -> bool:
    """Whether two or more speakers take turns, in a good part of the lines."""
    lines = [line for line in head if line.strip()]
    turns = [turn for turn in map(labelled, lines) if turn]
    names = Counter(turn.speaker for turn in turns)
    is_all = len(turns) == len(lines) and all(turn.text for turn in turns)
    take_turns = sum(count > 1 for count in names.values()) > 1 or _is_assisted(names)
    return len(names) > 1 and (is_all or (take_turns and len(turns) * 10 >= len(lines)))


def script_turns(lines: Iterable[str], head: Sequence[str], skipped: Skipped) -> Iterator[Turn | None]:
    """A heading ends a dialogue. So does a blank line, unless `head` has them between the speeches too."""
    starts = [not before.strip() for before, line in pairwise(head) if labelled(line)]
    is_spaced = sum(starts) * 2 > len(starts)
    counts = Counter(turn.speaker or "" for turn in map(labelled, head) if turn)
    known = {name for name, count in counts.items() if count > 1}
    is_assisted, are_small = _is_assisted(counts), any(map(str.islower, known))
    speaker, parts, is_open, after_blank, label = None, [], False, True, ""
    for line in map(str.strip, lines):
        turn = labelled(line)
        name = turn.speaker or "" if turn else ""
        # A wrapped line may happen to start with a word and a colon, as an assistant's lists do.
        is_likely = after_blank or name in known or (not is_spaced and (are_small or not name[:1].islower()))
        if not (name.lower() in USERS | ASSISTANTS | NOT_SPOKEN if is_assisted else is_likely):
            turn = None
        is_parted = (
            after_blank and not is_spaced and line and (not is_assisted or (turn and name.lower() not in ASSISTANTS))
        )
        ends = is_parted or (_HEADING.match(line) and not is_assisted)
        if speaker and (turn or ends):
            yield Turn(speaker, joined(parts))
            speaker = None
        if ends:
            yield None
        if turn and name.lower() in NOT_SPOKEN:
            skipped["of the system or a tool"] += 1
        elif turn:
            speaker, parts, label = name, [turn.text] * bool(turn.text), line.removesuffix(turn.text)
            is_open = not (f"「{turn.text}」" in line and turn.text)
            known.add(name)
        elif not line:  # in a screenplay, what follows a speech is action
            is_open = is_open and not (parts and label.isupper() and label[-1].isalpha())
        elif speaker and is_open and not _DIRECTION.fullmatch(line):
            is_open = not (label.endswith("「") and line.endswith("」"))
            parts.append(line if is_open else line[:-1])
        elif not _HEADING.match(line):
            skipped["that nobody says"] += 1
        after_blank = not line
    if speaker:
        yield Turn(speaker, joined(parts))


def _is_assisted(names: Iterable[str | None]) -> bool:
    roles = {name.lower() for name in names if name}
    return bool(roles & USERS and roles & ASSISTANTS)
