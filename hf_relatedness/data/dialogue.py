"""Utterances and responses, from JSON Lines, tables, plain lines or Python objects."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hf_relatedness.data import tables
from hf_relatedness.data.lines import extension, read_lines
from hf_relatedness.errors import InputError

PairSource = str | os.PathLike[str] | Iterable[Sequence[str]] | Iterable[Mapping[str, Any]]

_COLUMNS = {
    "utterance": ("utterance", "prompt", "src", "input", "question"),
    "response": ("response", "completion", "trg", "output", "answer"),
}


class Exchange(NamedTuple):
    utterance: str
    response: str | None = None


def read_exchanges(path: Path, required: tuple[str, ...] = ("utterance",)) -> Iterator[Exchange]:
    """Stream a dialogue file. Without a known extension, it is JSON Lines if it starts so, else plain lines."""
    lines = read_lines(path)
    head = list(islice(lines, tables.HEAD_LINES))
    lines = chain(head, lines)
    kind = extension(path)
    if kind in (".jsonl", ".ndjson", ".json") or "".join(head).lstrip().startswith('{"'):
        yield from _json_lines(path, lines, required)
    elif kind in (".csv", ".tsv") or "response" in required:
        layout = tables.find_header(head, _COLUMNS, required)
        if layout is None:
            raise InputError(f"{path} has no header line that names {' and '.join(map(_describe, required))}")
        yield from (Exchange(**row) for _, row in tables.read_rows(path, lines, layout))
    else:
        yield from (Exchange(line.strip()) for line in lines if line.strip())


def read_pairs(source: PairSource) -> Iterator[tuple[str, str]]:
    """Stream (utterance, response) from a file, or from pairs or records such as a `datasets.Dataset` holds."""
    required = tuple(_COLUMNS)
    if isinstance(source, str | os.PathLike):
        exchanges = read_exchanges(Path(source), required)
    else:
        exchanges = _objects(source, required)
    return ((utterance, response or "") for utterance, response in exchanges)


def _json_lines(path: Path, lines: Iterable[str], required: tuple[str, ...]) -> Iterator[Exchange]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
            if not isinstance(record, dict):
                raise InputError("expected one JSON object a line")
            exchange = _from_record(record, required)
            if "\\ud" in line or "\\uD" in line:  # JSON can escape half of a surrogate pair, which is not text
                f"{exchange.utterance}{exchange.response}".encode()
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: not valid JSON; expected one object a line") from error
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
        yield exchange


def _objects(items: Iterable[Any], required: tuple[str, ...]) -> Iterator[Exchange]:
    for number, item in enumerate(items, 1):
        try:
            if not isinstance(item, Mapping):
                if isinstance(item, str) or not hasattr(item, "__len__") or len(item) != 2:
                    raise InputError(f"expected (utterance, response), not {item!r:.60}")
                item = dict(zip(_COLUMNS, item, strict=True))
            exchange = _from_record(item, required)
        except InputError as error:
            raise InputError(f"pair {number}: {error}") from error
        yield exchange


def _from_record(record: Mapping[str, Any], required: tuple[str, ...]) -> Exchange:
    texts: list[Any] = []
    for role, key in _keys(tuple(record), required):
        text = record[key]
        if not isinstance(text, str) and (text is not None or role in required):
            raise InputError(f"the {role} must be text, not {text!r:.60}")
        texts.append(text)
    return Exchange(*texts)


@lru_cache(maxsize=64)
def _keys(found: tuple[str, ...], required: tuple[str, ...]) -> list[tuple[str, str]]:
    columns = tables.match_columns(found, _COLUMNS)
    for role in required:
        if role not in columns:
            raise InputError(f"no {_describe(role)} among the fields {list(found)!r:.120}")
    return [(role, found[position]) for role, position in columns.items()]


def _describe(role: str) -> str:
    return f"{role} (or {', '.join(_COLUMNS[role][1:])})"
