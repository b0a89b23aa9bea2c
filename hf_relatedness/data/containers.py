"""What a file holds, before any meaning is given to it: records of JSON or of a table, or lines of text."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.data import json_values, tables
from hf_relatedness.data.binary_tables import read_parquet, read_sheets
from hf_relatedness.data.lines import extension, read_pieces, whole_lines

TEXT = "text"
EXTENSIONS = {".csv", ".json", ".jsonl", ".ndjson", ".parquet", ".srt", ".tsv", ".txt", ".vtt", ".xlsx"}

_UNREAD = {".7z", ".doc", ".docx", ".ods", ".pdf", ".rar", ".rtf", ".tar", ".tgz", ".xls", ".zip", ".zst"}
_JSON_START = re.compile(r'\s*(?:```\w*\s*)?(?:\{\s*"|\[\s*(?:\{\s*"|\[\s*["{]))')


@dataclass(frozen=True)
class Header:
    """How to know a table's header. With no `rank` there is none, and the columns go by their numbers."""

    rank: tables.Rank | None
    wanted: str  # what it should name, for the message if none is found


@dataclass(frozen=True)
class Contents:
    container: str
    items: Iterator[tuple[int, Any]]  # each with the number of its line or row
    unit: str = "line"


def read_contents(path: Path, header: Header, encoding: str | None = None, keep_blank: bool = False) -> Contents:
    """`keep_blank` keeps the blank lines of a table of one column, where they stand for empty texts."""
    kind = extension(path)
    if kind in _UNREAD:
        raise InputError(f"{path}: {kind} files are not read; unpack it, or save it as CSV, xlsx or text")
    if kind == ".parquet":
        return Contents("Parquet", enumerate(read_parquet(path), 1), "row")
    if kind == ".xlsx":
        return Contents("xlsx", _workbook(path, header), "row")
    pieces = read_pieces(path, encoding)
    head = list(islice(pieces, tables.HEAD_LINES))
    pieces = chain(head, pieces)
    if kind in (".jsonl", ".ndjson", ".json") or _JSON_START.match("".join(line[:200] for line in head)):
        # An array that fills its line, with another below, is one record of JSON Lines.
        starts = [line.strip() for line in head if line.strip()][:2]
        is_array = not (len(starts) == 2 and starts[0].endswith("]") and starts[1].startswith("["))
        is_array = is_array and not (len(starts) == 1 and kind == ".jsonl" and starts[0].startswith('["'))
        return Contents("JSON", json_values.read_json(path, pieces, is_array))
    lines = whole_lines(path, pieces)
    layout = tables.best_header(head, header.rank) if header.rank else _numbered(head)
    # Spreadsheets save tables as .txt too, but a lone word above plain lines is one of them.
    if kind not in (".csv", ".tsv") and not (layout and layout.width > 1 and _fits(head, layout, header)):
        return Contents(TEXT, enumerate(lines, 1))
    if layout is None and not "".join(head).strip():
        return Contents("table", iter(()))
    if layout is None:
        raise _no_header(path, header, next(line.strip() for line in head if line.strip()))
    return Contents("table", tables.read_rows(path, lines, layout, keep_blank and layout.width == 1))


def _numbered(head: list[str]) -> tables.Layout | None:
    """A table with no header has the separator that gives most of its rows the same width."""
    layouts = []
    for delimiter in tables.DELIMITERS:
        widths = Counter(len(row) for line in head if any(row := tables.cells(line, delimiter)))
        for width, rows in widths.most_common(1):
            columns = {str(place + 1): place for place in range(width)}
            layouts.append((rows * (width > 1), tables.Layout(delimiter, columns, width)))
    return max(layouts, key=lambda entry: entry[0])[1] if layouts else None


def _fits(head: list[str], layout: tables.Layout, header: Header) -> bool:
    if header.rank and layout.delimiter != "\t" and header.rank(tables.header_of(head, layout)) < 2:
        return False
    below = [line for line in head[layout.skipped_lines :] if line.strip()]
    fitting = sum(len(tables.cells(line, layout.delimiter)) == layout.width for line in below)
    return (layout.delimiter == "\t" and layout.skipped_lines == 1) or fitting * 2 > len(below)


def _workbook(path: Path, header: Header) -> Iterator[tuple[int, dict[str, str] | None]]:
    """Every sheet that has the header, with None after each."""
    first, is_found = "", False
    for rows in read_sheets(path):
        head = list(islice(rows, tables.HEAD_LINES))
        first = first or next((", ".join(row) for _, row in head if any(row)), "")
        under = zip([[], *(row for _, row in head)], head, strict=False)
        ranks = [header.rank(row) * (not tables.is_row_like(above, row)) for above, (_, row) in under if header.rank]
        if header.rank and not any(ranks):
            continue
        is_found, place = True, ranks.index(max(ranks)) if ranks else -1
        names = head[place][1] if ranks else [str(n + 1) for n in range(max((len(row) for _, row in head), default=0))]
        columns = tables.places_of(names)
        for number, row in chain(head[place + 1 :], rows):
            if any(row) and row != names:
                yield number, {name: row[at] if at < len(row) else "" for name, at in columns.items()}
        yield 0, None
    if not is_found:
        raise _no_header(path, header, first)


def _no_header(path: Path, header: Header, first: str) -> InputError:
    return InputError(f"{path} has no header line that names {header.wanted}; it begins {first!r:.80}")
