"""Delimited tables, as programs and spreadsheets save them."""

import csv
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hf_relatedness.errors import InputError

DELIMITERS = "\t,;|"
HEAD_LINES = 20  # a header is looked for this far down, under any title

# What a column is for -> the names that it goes by.
ColumnNames = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    columns: dict[str, int]  # what a column is for -> its position
    width: int
    skipped_lines: int = 0


def match_columns(found: Iterable[str], names: ColumnNames) -> dict[str, int]:
    """The position among `found` of each column in `names` that is there, in any letter case."""
    found = [name.strip().lower() for name in found]
    positions = {role: [found.index(name) for name in known if name in found] for role, known in names.items()}
    return {role: matches[0] for role, matches in positions.items() if matches}


def find_header(head: list[str], names: ColumnNames, required: Collection[str]) -> Layout | None:
    """The layout given by the first line of `head` that names every required column."""
    for number, line in enumerate(head, 1):
        splits = {delimiter: cells(line, delimiter) for delimiter in DELIMITERS}
        for delimiter, row in sorted(splits.items(), key=lambda split: -len(split[1])):
            columns = match_columns(row, names)
            if columns and all(role in columns for role in required):
                return Layout(delimiter, columns, len(row), number)
    return None


def cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])


def read_rows(
    path: Path, lines: Iterable[str], layout: Layout, keep_blank: bool = False
) -> Iterator[tuple[int, dict[str, str]]]:
    """Line number and named cells of each row. `lines` is the whole file."""
    lines = iter(lines)
    for _ in range(layout.skipped_lines):
        next(lines)
    reader = csv.reader(lines, delimiter=layout.delimiter, strict=True)
    try:
        for row in reader:
            number = layout.skipped_lines + reader.line_num
            row = [cell.strip() for cell in row]
            if any(row[layout.width :]):
                raise csv.Error(f"more than {layout.width} columns")
            if keep_blank or any(row):
                row += [""] * (layout.width - len(row))
                yield number, {role: row[position] for role, position in layout.columns.items()}
    except csv.Error as error:
        raise InputError(
            f"{path}, line {layout.skipped_lines + reader.line_num}: {error}; put a cell that holds "
            f'{layout.delimiter!r} or " in double quotes, and double the quotes inside it'
        ) from error
