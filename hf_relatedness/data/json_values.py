"""The values of JSON Lines, or the items of a JSON array, one at a time. A number stays the text that it was."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.data.lines import LONGEST_RECORD

DEEPEST = 64

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_BETWEEN = re.compile(r"(?:[\s,\ufeff]|```\w*)*")
_CUT_SHORT = 12  # characters: an error this near the end may be a "false" or an escape that the next piece finishes


def read_json(path: Path, pieces: Iterator[str], unwrap: bool) -> Iterator[tuple[int, Any]]:
    """Each value with its line. With `unwrap`, an array at the top stands for its items."""
    text, place, line, is_in_array = "", 0, 1, False
    while True:
        start = _BETWEEN.match(text, place).end()  # type: ignore[union-attr]
        line += text.count("\n", place, start)
        if start == len(text):
            for text in pieces:
                if (value := _flat_record(text)) is None:
                    break
                yield line, value
                line += 1
            else:
                break
            place = 0
        elif unwrap and text[start] == "[]"[is_in_array]:
            place, is_in_array = start + 1, not is_in_array
        else:
            text, start, value, place = _value(path, text, start, pieces, line)
            yield line, value
            line += text.count("\n", start, place)
    if is_in_array:
        raise InputError(f"{path}: not valid JSON; it ends before its closing ]")


def parse(text: str) -> Any:
    """A table's cell that holds JSON; None if it does not."""
    try:
        value = _DECODER.decode(text)
        _require_usable(value, text)
    except (ValueError, RecursionError):
        return None
    return value


def _flat_record(text: str) -> Any:
    """The usual line of JSON Lines, which needs no checks; None for any other."""
    if text[0] != "{" or not text.endswith("}\n") or "[" in text or "\\u" in text or text.count("{") > 1:
        return None
    try:
        value, end = _DECODER.raw_decode(text)
    except ValueError:
        return None
    return value if end == len(text) - 1 else None


def _value(path: Path, text: str, start: int, pieces: Iterator[str], line: int) -> tuple[str, int, Any, int]:
    """Reads on until the value at `start` is whole. Returns the text in hand, and the value between its ends."""
    while True:
        try:
            value, end = _DECODER.raw_decode(text, start)
            _require_usable(value, text[start:end])
            return text, start, value, end
        except json.JSONDecodeError as error:
            parts, wanted = [text[start:]], len(text) - start  # doubling, so that the work stays linear
            if wanted > LONGEST_RECORD:
                message = f"a record is longer than the limit of {LONGEST_RECORD:,} characters; save one on each line"
                raise InputError(f"{path}, line {line}: {message}") from error
            may_go_on = error.pos >= len(text) - _CUT_SHORT or error.msg.startswith("Unterminated")
            while may_go_on and wanted > 0 and (piece := next(pieces, "")):
                parts.append(piece)
                wanted -= len(piece)
            if len(parts) == 1:
                raise InputError(f"{path}, line {line}: not valid JSON ({error.msg.lower()})") from error
            text, start = "".join(parts), 0
        except RecursionError as error:
            raise InputError(f"{path}, line {line}: nested deeper than the limit of {DEEPEST}") from error
        except UnicodeError as error:
            raise InputError(f"{path}, line {line}: half of a surrogate pair is not text") from error


def _require_usable(value: Any, text: str) -> None:
    if "\\ud" in text or "\\uD" in text:
        json.dumps(value, ensure_ascii=False).encode()
    if len(text) > 2 * DEEPEST and text.count("[") + text.count("{") > DEEPEST:
        level = [value]
        for _ in range(DEEPEST):
            nested = (part for part in level if isinstance(part, list | dict))
            level = [item for part in nested for item in (part.values() if isinstance(part, dict) else part)]
        if any(isinstance(part, list | dict) for part in level):
            raise RecursionError
