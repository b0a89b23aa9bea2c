"""Named text fields, from JSON Lines or from a table with a header."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_relatedness.data import tables
from hf_relatedness.data.lines import extension, read_lines
from hf_relatedness.errors import InputError

Record = dict[str, str]


class Fields:
    """The fields that a reader wants, by any of their names. An optional one that is absent is left out.

    `is_lenient` reads null as an empty text, and a list of one text as that text.
    """

    def __init__(self, names: tables.ColumnNames, required: Collection[str], is_lenient: bool = False) -> None:
        self.names = names
        self.required = required
        self.unused: list[str] = []  # the other fields of what was last read, in lower case
        self._is_lenient = is_lenient
        self._keys: dict[tuple[str, ...], list[tuple[str, str]]] = {}

    def pick(self, record: Mapping[str, Any]) -> Record:
        picked = {}
        for role, key in self._keys.get(found := tuple(record)) or self.match(found):
            text = record[key]
            if self._is_lenient and isinstance(text, list) and len(text) == 1:
                (text,) = text
            if isinstance(text, str):
                picked[role] = text
            elif isinstance(text, list) and all(isinstance(token, str) for token in text) and "post" in record:
                picked[role] = " ".join(text)  # Commonsense Conversation holds its sentences as tokens
            elif text is None and self._is_lenient:
                picked[role] = ""
            elif text is not None or role in self.required:
                raise InputError(f"the {role} must be text, not {text!r:.60}")
        return picked

    def describe(self, role: str) -> str:
        return f"{role} (or {', '.join(name for name in self.names[role] if name != role)})"

    def match(self, found: tuple[str, ...]) -> list[tuple[str, str]]:
        """Each role that is there, with its name as found."""
        columns = tables.match_columns(found, self.names)
        self.unused = [name.strip().lower() for place, name in enumerate(found) if place not in columns.values()]
        for role in self.required:
            if role not in columns:
                raise InputError(f"no {self.describe(role)} among the fields {list(found)!r:.120}")
        self._keys = {found: [(role, found[position]) for role, position in columns.items()]}
        return self._keys[found]


def read_records(path: Path, fields: Fields, line_role: str | None, keep_blank: bool = False) -> Iterator[Record]:
    """Stream a file. With no known extension it is JSON Lines if it starts so; else each line is a `line_role`.

    `keep_blank` keeps the blank lines of a file that has one text a line, where they stand for empty texts.
    """
    lines = read_lines(path)
    head = list(islice(lines, tables.HEAD_LINES))
    lines = chain(head, lines)
    kind = extension(path)
    if kind in (".jsonl", ".ndjson", ".json") or "".join(head).lstrip().startswith('{"'):
        yield from _json_lines(path, lines, fields)
    elif kind in (".csv", ".tsv") or line_role is None or _is_tabbed_header("".join(head[:1]), fields):
        layout = tables.find_header(head, fields.names, fields.required)
        if layout is None:
            wanted = " and ".join(map(fields.describe, fields.required or [str(line_role)]))
            raise InputError(f"{path} has no header line that names {wanted}")
        fields.match(tuple(tables.cells(head[layout.skipped_lines - 1], layout.delimiter)))
        yield from (row for _, row in tables.read_rows(path, lines, layout, keep_blank and layout.width == 1))
    else:
        yield from ({line_role: line.strip()} for line in lines if keep_blank or line.strip())


def _is_tabbed_header(line: str, fields: Fields) -> bool:
    """Spreadsheets save tab-separated text as .txt."""
    return "\t" in line and bool(tables.match_columns(line.split("\t"), fields.names))


def _json_lines(path: Path, lines: Iterable[str], fields: Fields) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
            if not isinstance(record, dict):
                raise InputError("expected one JSON object a line")
            record = fields.pick(record)
            if "\\ud" in line or "\\uD" in line:  # JSON can escape half of a surrogate pair, which is not text
                "".join(record.values()).encode()
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: not valid JSON; expected one object a line") from error
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
        yield record
