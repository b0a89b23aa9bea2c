"""The marks in a filled rating sheet."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

from hf_relatedness.data import tables
from hf_relatedness.data.lines import read_lines, require_file
from hf_relatedness.errors import InputError, first_line
from hf_relatedness.ratings.sheet import TEXT_COLUMNS
from hf_relatedness.words import fold

Marks = dict[str, dict[str, float]]  # by criterion, then item

_CRITERION = re.compile(r"(.+?)\s*\((\d+)\s*[-–]\s*(\d+)\)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


def read_marks(path: Path) -> Marks:
    """A criterion is any column whose header ends in its scale, such as "funny (0-1)". Rows may be in any order."""
    marks: Marks = {}
    for number, row in _rows(path):
        item = row.get(TEXT_COLUMNS[0], "").lower()
        for header, cell in row.items():
            if not (cell and (criterion := _CRITERION.fullmatch(header))):
                continue
            name, lowest, highest = criterion.groups()
            mark = float(fold(cell).replace(",", ".")) if _NUMBER.fullmatch(fold(cell)) else -1
            if not int(lowest) <= mark <= int(highest):
                raise InputError(f"{path}, row {number}: {name} must be from {lowest} to {highest}, not {cell!r:.40}")
            if not item:
                raise InputError(f"{path}, row {number}: the id is missing")
            if marks.setdefault(f"{name} ({lowest}-{highest})", {}).setdefault(item, mark) != mark:
                raise InputError(f"{path}, row {number}: {item} is rated twice; give each rater a sheet of their own")
    if not marks:
        raise InputError(f"{path} has no ratings; they go in columns such as 'relevant (1-5)'")
    return marks


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, by the header's folded names."""
    if path.suffix.lower() == ".xlsx":
        yield from _workbook_rows(path)
        return
    lines = read_lines(path)
    head = list(islice(lines, tables.HEAD_LINES))
    found = tables.find_header(head, {"id": TEXT_COLUMNS[:1]}, ["id"])
    if found is None:
        raise InputError(f"{path} is not a rating sheet: no header line has an id column")
    header = tables.cells(head[found.skipped_lines - 1], found.delimiter)
    columns = {fold(name).strip(): position for position, name in enumerate(header)}
    layout = tables.Layout(found.delimiter, columns, found.width, found.skipped_lines)
    yield from tables.read_rows(path, chain(head, lines), layout)


def _workbook_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    from openpyxl import load_workbook

    require_file(path)
    try:
        sheet = load_workbook(path, data_only=True).worksheets[0]
    except (BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path} is not a whole workbook: {first_line(error)}") from error
    header: list[str] = []
    for number, values in enumerate(sheet.values, 1):
        cells = ["" if value is None else str(value).strip() for value in values]
        if TEXT_COLUMNS[0] in header:
            yield number, dict(zip(header, cells, strict=True))
        else:
            header = list(map(fold, cells))
