"""SRT and WebVTT. A speaker is a voice tag, or a name before a colon or in brackets; a dash marks a new one."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from hf_relatedness.data.scripts import labelled
from hf_relatedness.data.turns import Skipped, Turn, joined

PAUSE = 20  # seconds of silence that end a dialogue

_TIME = r"(?:(\d{1,3}):)?(\d\d?):(\d\d)[,.](\d{1,3})"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_VOICE = re.compile(r"<v(?:\.[^\s>]{1,80})? ([^<>]{1,80})>")
_MARKUP = re.compile(r"<rt>[^<]*</rt>|</?(?:[ibucv]|font|lang|ruby)\b[^<>]*>|<[\d:.]+>|\{\\[^{}]*\}")
_BRACKETED = re.compile(r"\[([^\[\]]{1,40})\]|\(([^()]{1,40})\)|（([^（）]{1,20})）")
_DASH = re.compile(r"(?:[-–—]|>>)\s*")
_SENTENCE_END = re.compile(r"""[.!?。！？…]["'”’)」]*$""")


def are_subtitles(head: Sequence[str]) -> bool:
    return any(map(_TIMING.match, head))


def subtitle_turns(lines: Iterable[str], skipped: Skipped) -> Iterator[Turn | None]:
    """A line with no name goes on with the last named speaker. Where there is none, each sentence is a turn."""
    speaker: str | None = None
    parts: list[str] = []
    last_end = 0.0
    for start, end, texts in _cues(lines):
        if start - last_end > PAUSE:
            yield from (Turn(speaker, joined(parts)), None) if parts else ()
            speaker, parts = None, []
        last_end = end
        for place, line in enumerate(texts):
            name, is_new, text = _read(line)
            if not (text or name):
                skipped["that nobody says"] += 1
                continue
            if name or is_new or (parts and not (speaker or place) and _SENTENCE_END.search(parts[-1])):
                yield from [Turn(speaker, joined(parts))] if parts else ()
                speaker, parts = name, []
            parts += [text] * bool(text)
    yield from [Turn(speaker, joined(parts))] if parts else ()


def _cues(lines: Iterable[str]) -> Iterator[tuple[float, float, list[str]]]:
    """Start, end and lines. What stands before a timing line, such as a number or a note, is no part of a cue."""
    cue: tuple[float, float, list[str]] | None = None
    for line in map(str.strip, lines):
        timing = _TIMING.match(line)
        if cue and (timing or not line):
            yield cue[0], cue[1], cue[2][:-1] if timing and cue[2] and cue[2][-1].isdecimal() else cue[2]
            cue = None
        if timing:
            cue = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:]), []
        elif cue:
            cue[2].extend(filter(None, re.split(r"(?=<v[ .])", line)) if _DASH.match(line) is None else [line])
    if cue:
        yield cue


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str) -> float:
    return int(hours or 0) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")


def _read(line: str) -> tuple[str | None, bool, str]:
    """The speaker if named, whether a dash marks a new one, and the words without sounds such as "[laughs]"."""
    voice = _VOICE.search(line)
    name = html.unescape(voice[1]).strip() if voice else None
    text = html.unescape(_MARKUP.sub("", line)).strip()
    if dash := _DASH.match(text):
        text = text[dash.end() :]
    if name is None and (turn := labelled(text)) and not text[0].islower():
        name, text = turn
    elif name is None and (found := _BRACKETED.match(text)) and not found[0].islower() and text[found.end() :].strip():
        name = found[0][1:-1].strip()
        text = text[found.end() :].lstrip(" :")
    return name, bool(dash), "" if text.startswith("♪") else " ".join(_BRACKETED.sub("", text).split())
