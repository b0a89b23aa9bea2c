"""Scripts of `SPEAKER: line` or 話者「台詞」, whose speeches may run over several lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from hf_relatedness.data.turns import Skipped, Turn, joined

_NAME = r"[^\W\d_][\w.'’・\-]{0,24}(?: [\w.'’\-]{1,20}){0,3}"
_LABELLED = re.compile(
    rf"(?:\[?\d[\d:./\-, ]{{3,20}}\]? )?\*{{0,2}}(?P<name>{_NAME}) ?(?:[(\[（][^()\[\]（）]{{1,60}}[)\]）])?\*{{0,2}} ?"
    r"(?::(?!//)(?!\d\d)\*{0,2}(?P<said>.*)|：(?P<wide>.*)|「(?P<quoted>.*)」)"
)
_DIRECTION = re.compile(r"\[[^\[\]]*\]\.?|\([^()]*\)\.?|（[^（）]*）")
_HEADING = re.compile(
    r"(?:(?:ACT|SCENE|Act|Scene|EPISODE|Episode) [\dIVX]+\b|SCENE:|(?:INT|EXT)\. |#+ |[-=*_]{3,}$|[○◯■])"
)


def labelled(line: str) -> Turn | None:
    """The speaker and the speech, if the line starts with a name. "The point is: ..." does not."""
    if not (found := _LABELLED.fullmatch(line.strip())):
        return None
    later = found["name"].split()[1:]
    if any(word.islower() and word not in ("of", "the", "de", "von", "van") for word in later):
        return None
    return Turn(found["name"], (found["said"] or found["wide"] or found["quoted"] or "").strip())


def is_script(head: Sequence[str]) -> bool:
    """Whether two or more speakers take turns, in a good part of the lines."""
    names = [turn.speaker for turn in map(labelled, head) if turn]
    lines = [line for line in head if line.strip()]
    is_all = len(names) == len(lines)
    recurring = sum(count > 1 for count in Counter(names).values())
    return len(set(names)) > 1 and (is_all or (recurring > 1 and len(names) * 10 >= len(lines)))


def script_turns(lines: Iterable[str], head: Sequence[str], skipped: Skipped) -> Iterator[Turn | None]:
    """A heading ends a dialogue. So does a blank line, unless `head` has them between the speeches too."""
    starts = [not before.strip() for before, line in pairwise(head) if labelled(line)]
    is_spaced = sum(starts) * 2 > len(starts)
    counts = Counter(turn.speaker for turn in map(labelled, head) if turn)
    known = {name for name, count in counts.items() if count > 1}
    speaker, parts, after_blank = None, [], True
    for line in map(str.strip, lines):
        is_heading = bool(_HEADING.match(line))
        turn = None if is_heading else labelled(line)
        # A wrapped line may happen to start with a word and a colon.
        if turn and not (after_blank or turn.speaker in known or not (is_spaced or line[0].islower())):
            turn = None
        ends = is_heading or not (line or is_spaced)
        if speaker and (turn or ends):
            yield Turn(speaker, joined(parts))
            speaker = None
        if turn:
            speaker, parts = turn.speaker, [turn.text] * bool(turn.text)
            known.add(speaker)
        elif ends:
            yield None
        elif speaker and line and not _DIRECTION.fullmatch(line):
            parts.append(line)
        elif line:
            skipped["that nobody says"] += 1
        after_blank = not line
    if speaker:
        yield Turn(speaker, joined(parts))
