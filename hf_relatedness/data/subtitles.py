"""SRT and WebVTT. A speaker is a voice tag, or a name before a colon or in brackets; a dash marks a new one."""

import html
import re
from collections import Counter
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
_SENTENCE_END = re.compile(r"""[.!?。！？…\u3041-\u9fff]["'”’)」]*$""")  # Japanese subtitles have no full stops
_SOUND = re.compile(r"[A-Z ]*(?:[^AEIOU']S|KLES|ING|MUSIC|LAUGHTER|APPLAUSE)|.*ing")
_ROLLING = 0.1  # seconds


def are_subtitles(head: Sequence[str]) -> bool:
    return any(map(_TIMING.match, head))


def subtitle_turns(lines: Iterable[str], skipped: Skipped) -> Iterator[Turn | None]:
    """A line with no name goes on with the last named speaker. Where there is none, each sentence is a turn."""
    cues = list(_cues(lines))
    guessed = Counter(name.casefold() for *_, texts in cues for name in map(_guessed_name, texts) if name)
    are_usual = guessed.total() * 2 >= len(cues)  # else a lone "Listen:" is no name
    names = {name for name, count in guessed.items() if count > 1 or are_usual}
    speaker: str | None = None
    parts: list[str] = []
    last_end, shown = 0.0, list[str]()
    for start, end, texts in cues:
        if start - last_end > PAUSE:
            yield from (Turn(speaker, joined(parts)), None) if parts else ()
            speaker, parts = None, []
        read = [_read(line, names) for line in texts]
        if start - last_end < _ROLLING and len(read) > 1 and [read[0][2]] == shown[-1:]:
            del read[0]  # rolling captions show each line twice
        last_end, shown = end, [text for *_, text in read]
        for place, (name, is_new, text) in enumerate(read):
            if not (text or (name and place < len(read) - 1)):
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


def _read(line: str, names: set[str]) -> tuple[str | None, bool, str]:
    """The speaker if named, whether a dash marks a new one, and the words without sounds such as "[laughs]"."""
    voice, text = _VOICE.search(line), _plain(line)
    name = html.unescape(voice[1]).strip() if voice else _guessed_name(line)
    if name and not voice and (name.casefold() in names or name.isupper()):
        text = _BRACKETED.sub("", text.partition(name)[2].lstrip("])）"), 1).lstrip(" :：")
    elif not voice:
        name = None
    is_new = bool(_DASH.match(_MARKUP.sub("", line).strip()))
    return name, is_new, "" if text.startswith("♪") else " ".join(_BRACKETED.sub("", text).split())


def _plain(line: str) -> str:
    text = html.unescape(_MARKUP.sub("", line)).strip()
    return text[dash.end() :] if (dash := _DASH.match(text)) else text


def _guessed_name(line: str) -> str | None:
    text = _plain(line)
    if found := _BRACKETED.match(text):
        name = found[0][1:-1].strip()
        return None if name.islower() or _SOUND.fullmatch(name) else name
    turn = labelled(text) if ":" in text or "：" in text else None
    return turn.speaker if turn and not text[0].islower() else None
