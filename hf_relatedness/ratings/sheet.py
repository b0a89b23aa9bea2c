"""A shuffled sheet of replies that does not say which system wrote which."""

import csv
import hashlib
import json
import random
import re
from collections.abc import Sequence
from pathlib import Path

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.outputs import staged
from hf_relatedness.base.text_tables import plain
from hf_relatedness.data.replies import ReplyFiles

ID, CRITERION = "id", "rating (0-3)"

# Excel shows at most 255 characters beside a cell.
_SCALE = (
    "0: makes no sense (incoherent, contradicts the conversation, takes the user's life for its own, or plainly false)"
    "\n1: makes sense, but is generic or only repeats the user"
    "\n2: makes sense and is specific"
    "\n3: as good as an attentive person's reply"
)
# The header of an empty last column: no sorting moves it, and the table still starts on the first line.
_GUIDE = f"Rate each reply as the next turn of its conversation.\n{_SCALE}"
_WIDTHS = {ID: 14, "history": 45, "utterance": 40, "reply": 50, CRITERION: 12, "comment": 20, _GUIDE: 65}
# Where a spreadsheet that opens a CSV file would see a formula, also if it splits at semicolons; or a number or date.
_NOT_TEXT = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[=+\-@＝＋－＠])|^(?=[\d\s.,/:%$()e+-]+$|(?:true|false)$)""", re.I)


def item_id(history: Sequence[str], utterance: str, reply: str) -> str:
    """A row is known by its texts, so there is no key to lose, and a reply that systems share is rated once."""
    texts = json.dumps([" ".join(text.split()) for text in (*history, utterance, reply)])
    return "r" + hashlib.sha256(texts.encode()).hexdigest()[:12]


def conversations(files: ReplyFiles) -> list[tuple[Sequence[str], str]]:
    """The history and the utterance of each row."""
    if files.utterances is None:
        raise InputError("people rate a reply against its utterance, and the files have none; give --input")
    return list(zip(files.histories or [()] * len(files.utterances), files.utterances, strict=True))


def write_sheet(path: Path, files: ReplyFiles, size: int = 100, seed: int = 0) -> int:
    """Write the replies to `size` utterances, as .xlsx or .csv, and return the number of rows."""
    asked = conversations(files)
    if path.exists():
        raise InputError(f"{path} exists, and may hold ratings; delete it or choose another name")
    write = {".xlsx": _write_workbook, ".csv": _write_csv}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"a rating sheet is an .xlsx or a .csv file, not {path}")
    draw = random.Random(seed)
    rows: dict[str, list[str]] = {}
    for row in draw.sample(range(len(asked)), min(size, len(asked))):
        history, utterance = asked[row]
        shown = [_transcript(history)] if files.histories else []
        replies = sorted({replies[row] for replies in files.replies.values()})
        for reply in draw.sample(replies, len(replies)):
            rows.setdefault(item_id(history, utterance, reply), [*shown, plain(utterance), plain(reply)])
    header = [name for name in _WIDTHS if files.histories or name != "history"]
    with staged(path) as draft:
        write(draft, [header, *([key, *texts] for key, texts in rows.items())])
    return len(rows)


def _transcript(history: Sequence[str]) -> str:
    """The sides are counted from the end, where the user's utterance follows."""
    turns = enumerate(history, -len(history))
    return "\n".join(f"{('User', 'Bot')[place % 2]}: {plain(text)}" for place, text in turns if text)


def _write_csv(path: Path, rows: list[list[str]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to see UTF-8
        padded = ([cell.replace("\n", " | ") for cell in row] + [""] * (len(rows[0]) - len(row)) for row in rows)
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([_NOT_TEXT.sub("'", cell) for cell in row] for row in padded)


def _write_workbook(path: Path, rows: list[list[str]]) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = Workbook()
    sheet = workbook.active
    for row in rows:
        sheet.append([re.sub("[\ufffe\uffff]", "\ufffd", cell) for cell in row])  # XML has no such characters
    texts = rows[0].index(CRITERION)
    for cells in sheet.iter_rows(max_col=texts):
        for cell in cells:
            cell.data_type, cell.number_format, cell.quotePrefix = "s", "@", True
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    for cell in sheet[1]:
        cell.font, cell.alignment = Font(bold=cell.value != _GUIDE), Alignment(wrap_text=True, vertical="top")
        sheet.column_dimensions[cell.column_letter].width = _WIDTHS[cell.value]
    scale = DataValidation("whole", "0", "3", allow_blank=True, showErrorMessage=True)
    scale.prompt, scale.showInputMessage = _SCALE, True
    column = sheet[1][texts].column_letter
    scale.add(f"{column}2:{column}{len(rows)}")
    sheet.add_data_validation(scale)
    sheet.freeze_panes = "A2"
    workbook.save(path)
