"""A shuffled sheet of replies that does not say which system wrote which."""

import csv
import hashlib
import json
import random
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.outputs import staged
from hf_relatedness.base.text_tables import plain

TEXT_COLUMNS = ("id", "utterance", "reply")

_LOWEST, _HIGHEST = 1, 5
_CRITERIA = tuple(f"{name} ({_LOWEST}-{_HIGHEST})" for name in ("relevant", "natural"))
_WIDTHS = (14, 50, 60, 15, 15, 30)
# Where a spreadsheet that opens a CSV file would see a formula, also if it splits at semicolons; or a number or date.
_NOT_TEXT = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[=+\-@＝＋－＠])|^(?=[\d\s.,/:%$()e+-]+$|(?:true|false)$)""", re.I)


def item_id(utterance: str, reply: str) -> str:
    """A row is known by its texts, so there is no key to lose, and a reply that systems share is rated once."""
    texts = json.dumps([" ".join(text.split()) for text in (utterance, reply)])
    return "r" + hashlib.sha256(texts.encode()).hexdigest()[:12]


def write_sheet(
    path: Path, systems: Mapping[str, Sequence[str]], utterances: Sequence[str], size: int = 100, seed: int = 0
) -> int:
    """Write the replies to `size` utterances, as .xlsx or .csv, and return the number of rows."""
    if path.exists():
        raise InputError(f"{path} exists, and may hold ratings; delete it or choose another name")
    write = {".xlsx": _write_workbook, ".csv": _write_csv}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"a rating sheet is an .xlsx or a .csv file, not {path}")
    draw = random.Random(seed)
    rows: dict[str, list[str]] = {}
    for row in draw.sample(range(len(utterances)), min(size, len(utterances))):
        replies = sorted({replies[row] for replies in systems.values()})
        for reply in draw.sample(replies, len(replies)):
            rows.setdefault(item_id(utterances[row], reply), [plain(utterances[row]), plain(reply)])
    with staged(path) as draft:
        write(draft, [[*TEXT_COLUMNS, *_CRITERIA, "comment"], *([key, *texts] for key, texts in rows.items())])
    return len(rows)


def _write_csv(path: Path, rows: list[list[str]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to see UTF-8
        padded = (row + [""] * (len(rows[0]) - len(row)) for row in rows)
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([_NOT_TEXT.sub("'", cell) for cell in row] for row in padded)


def _write_workbook(path: Path, rows: list[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = Workbook()
    sheet = workbook.active
    for row in rows:
        sheet.append([re.sub("[\ufffe\uffff]", "\ufffd", cell) for cell in row])  # XML has no such characters
    for cells in sheet.iter_rows(max_col=len(TEXT_COLUMNS)):
        for cell in cells:
            cell.data_type, cell.number_format, cell.quotePrefix = "s", "@", True
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    for cell, width in zip(sheet[1], _WIDTHS, strict=True):
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = width
    scale = DataValidation("whole", str(_LOWEST), str(_HIGHEST), allow_blank=True, showErrorMessage=True)
    scale.promptTitle, scale.showInputMessage = f"{_LOWEST}: not at all. {_HIGHEST}: fully.", True
    scale.prompt = "Relevant: it is about what was said. Natural: a person might answer so."
    scale.add(f"D2:E{len(rows)}")
    sheet.add_data_validation(scale)
    sheet.freeze_panes = "A2"
    workbook.save(path)
