"""The marks in a filled rating sheet."""

import re
from collections.abc import Iterator
from pathlib import Path

from hf_relatedness.base.errors import InputError
from hf_relatedness.data.containers import TEXT, Header, read_contents
from hf_relatedness.data.tables import plain_name
from hf_relatedness.ratings.sheet import CRITERION, ID
from hf_relatedness.text.words import fold

Marks = dict[str, dict[str, float]]  # by criterion, then item

_CRITERION = re.compile(r"(.+?)\s*\((\d+)\s*[-–]\s*(\d+)\)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


def read_marks(path: Path, encoding: str | None = None) -> Marks:
    """A criterion is any column whose header ends in its scale, such as "funny (0-1)". Rows may be in any order."""
    marks: Marks = {}
    for number, row in _rows(path, encoding):
        item = row.get(ID, "").lower()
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
        raise InputError(f"{path} has no ratings; they go in a column such as {CRITERION!r}")
    return marks


def _rows(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, by the header's folded names."""
    header = Header(lambda row: ID in map(plain_name, row), "an id column, as a rating sheet has")
    contents = read_contents(path, header, encoding)
    if contents.container == TEXT:
        raise InputError(f"{path} is not a rating sheet: no header line has an id column")
    for number, row in contents.items:
        if isinstance(row, dict):
            yield number, {fold(name).strip(): "" if cell is None else str(cell) for name, cell in row.items()}
