"""Delimited tables, as programs and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hf_relatedness.base.errors import InputError
from hf_relatedness.text.words import fold

DELIMITERS = "\t,;|"
HEAD_LINES = 20  # a header is looked for this far down, under any title

# What a column is for -> the names that it goes by.
ColumnNames = Mapping[str, Collection[str]]
Rank = Callable[[list[str]], int]  # how much a row looks like the header; 0 for not at all

_FENCE = re.compile(r"```\w*")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    columns: dict[str, int]  # what a column is for -> its position
    width: int
    skipped_lines: int = 0


def plain_name(name: object) -> str:
    """The same for "Dialogue ID", "dialogue-id" and "dialogue_id"."""
    return re.sub(r"[\s\-\ufeff]+", "_", fold(str(name))).strip("_")


def match_columns(found: Iterable[str], names: ColumnNames) -> dict[str, int]:
    """The position among `found` of each column in `names` that is there, in any letter case."""
    found = list(map(plain_name, found))
    positions = {role: [found.index(name) for name in known if name in found] for role, known in names.items()}
    return {role: matches[0] for role, matches in positions.items() if matches}


def find_header(head: list[str], names: ColumnNames, required: Collection[str]) -> Layout | None:
    """The layout given by the first line of `head` that names every required column."""
    layout = best_header(head, lambda row: bool(found := match_columns(row, names)) and found.keys() >= set(required))
    return layout and replace(layout, columns=match_columns(header_of(head, layout), names))


def best_header(head: list[str], rank: Rank) -> Layout | None:
    """By the first line of the highest rank, split into the most cells. Columns go by their own names."""
    splits = [(number, mark, cells(line, mark)) for number, line in enumerate(head, 1) for mark in DELIMITERS]
    # Under a full row of its own width, "Question, Answer" is data. A title has a space after its comma.
    above = {(number + 1, mark): row for number, mark, row in splits if f"{mark} " not in head[number - 1]}
    splits = [
        (number, mark, row) for number, mark, row in splits if not is_row_like(above.get((number, mark), []), row)
    ]
    if not (ranked := [(own, -split[0], len(split[2]), split) for split in splits if (own := rank(split[2]))]):
        return None
    number, delimiter, row = max(ranked, key=lambda entry: entry[:3])[3]
    return Layout(delimiter, places_of(row), len(row), number)


def is_row_like(row: list[str], other: list[str]) -> bool:
    """Whether `row` is no title for `other`, but as wide and with every cell filled."""
    return len(row) == len(other) > 1 and all(row) and not row[0].startswith("#") and not row[0].rstrip().endswith(":")


def places_of(names: list[str]) -> dict[str, int]:
    """Of two columns with one name, the first counts."""
    return dict.fromkeys(names, 0) | {name: place for place, name in reversed(list(enumerate(names)))}


def header_of(head: list[str], layout: Layout) -> list[str]:
    return cells(head[layout.skipped_lines - 1], layout.delimiter)


def cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])


def read_rows(
    path: Path, lines: Iterable[str], layout: Layout, keep_blank: bool = False
) -> Iterator[tuple[int, dict[str, str]]]:
    """Line number and named cells of each row. `lines` is the whole file, in which the header may come again."""
    lines, last, header = iter(lines), "", None
    for _ in range(layout.skipped_lines):
        header = [plain_name(cell) for cell in cells(next(lines), layout.delimiter)]
    reader = csv.reader(
        (last := line for line in lines), delimiter=layout.delimiter, strict=True, skipinitialspace=True
    )
    while True:
        before = reader.line_num
        try:
            row = next(reader, None)
        except csv.Error as error:
            # Tab-separated files are often written with no quoting at all.
            if layout.delimiter != "\t" or reader.line_num > before + 1 or "expected after" not in str(error):
                raise _bad_row(path, layout, before + 1, str(error)) from error
            row = last.split("\t")
        if row is None:
            return
        spanned = reader.line_num - before
        if spanned > 1 and layout.delimiter == "\t" and _are_rows("\t".join(row), layout.width):
            raise _bad_row(path, layout, before + 1, "a quote here makes one cell of what may be several rows")
        row = [cell.strip() for cell in row]
        if any(row[layout.width :]):
            raise _bad_row(path, layout, before + 1, f"more than {layout.width} columns")
        if len(row) == 1 and _FENCE.fullmatch(row[0]):
            continue
        if (
            header
            and len(row) == len(header) > 1
            and len(row[0]) <= len(header[0]) + 1
            and [*map(plain_name, row)] == header
        ):
            continue
        if keep_blank or any(row):
            row += [""] * (layout.width - len(row))
            yield layout.skipped_lines + reader.line_num, {role: row[place] for role, place in layout.columns.items()}


def _are_rows(text: str, width: int) -> bool:
    return width > 1 and all(line.count("\t") == width - 1 for line in text.split("\n"))


def _bad_row(path: Path, layout: Layout, line: int, cause: str) -> InputError:
    advice = f'put a cell that holds {layout.delimiter!r} or " in double quotes, and double the quotes inside it'
    if "field limit" in cause:
        cause, advice = f"a cell is over the limit of {csv.field_size_limit():,} characters", "is a quote left open?"
    return InputError(f"{path}, line {layout.skipped_lines + line}: {cause}; {advice}")
