"""Files of replies from any system, lined up row by row."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hf_relatedness.data.dialogue import COLUMNS, read_exchanges
from hf_relatedness.data.records import Fields, read_records
from hf_relatedness.errors import InputError

_COLUMNS = {
    "utterance": (*COLUMNS["utterance"], "utterances", "inputs", "prompts"),
    "reply": ("reply", "replies", "prediction", "predictions", "pred", "hypothesis", "generated", "generated_text"),
    "output": ("output", "completion", "answer"),
    "response": ("response", "trg"),
    "reference": ("reference", "references", "target", "gold", "ground_truth"),
}
# Of the last four roles, the first that a file has is its reply, and the last that is left its reference.
_ANSWERS = list(_COLUMNS)[1:]
_NEVER_A_REPLY = {"", "id", "index", "dialogue", "speaker", "turn"}


@dataclass
class ReplyFiles:
    """Every list has a row for each utterance. A reference that is missing is empty."""

    replies: dict[str, list[str]] = field(default_factory=dict)  # by file name
    utterances: list[str] | None = None
    references: list[str] | None = None


@dataclass
class _File:
    name: str
    replies: list[str]
    utterances: list[str] | None
    references: list[str]
    is_bare: bool = False  # one text a line, so that blank lines at its end may or may not be rows


def read_reply_files(
    paths: Sequence[Path], source: Path | None = None, references: Path | None = None, reply_field: str | None = None
) -> ReplyFiles:
    """For files that hold replies alone, `source` is the dialogue file that was replied to, and `references` has
    one a line. `reply_field` is a further name for the reply, which comes before the usual ones.
    """
    if len(set(paths)) < len(paths):
        raise InputError("a file is given twice")
    files = [_read(path, reply_field) for path in paths]
    if source is not None:
        exchanges = list(read_exchanges(source))
        utterances, responses = [e.utterance for e in exchanges], [e.response or "" for e in exchanges]
        lead = _File(str(source), utterances, utterances, responses)
    else:
        lead = next((file for file in files if file.utterances), None) or max(files, key=_rows_before_blanks)
    rows = _rows_before_blanks(lead)
    if not rows:
        raise InputError(f"{lead.name} is empty")
    if rows < len(lead.replies):
        warnings.warn(
            f"the blank lines that end {lead.name} are not counted; if they are replies, give --input", stacklevel=2
        )

    lined_up = ReplyFiles(utterances=lead.utterances)
    known = lead.references[:rows]
    for file in files:
        order = _order(file, lead, rows)
        lined_up.replies[file.name] = [file.replies[row] for row in order]
        for place, row in enumerate(order):
            if not references and (own := file.references[row]):
                if known[place] and own.split() != known[place].split():
                    raise InputError(f"{file.name}, row {row + 1}: its reference is not that of the other files")
                known[place] = own
    if references is not None:
        given = _read(references, "reference")
        known = [given.replies[row] for row in _order(given, lead, rows)]
    lined_up.references = known if any(map(str.strip, known)) else None
    return lined_up


def _read(path: Path, reply_field: str | None) -> _File:
    named = [reply_field.strip().lower()] if reply_field else []
    names = {role: [name for name in known if name not in named] for role, known in _COLUMNS.items()}
    fields = Fields(names | {"reply": named + names["reply"]}, [], is_lenient=True)
    records = list(read_records(path, fields, "reply", keep_blank=True))
    found = {role for record in records for role in record}
    reply, *others = [role for role in _ANSWERS if role in found] or ["reply"]
    if reply in ("response", "reference") and (unknown := [n for n in fields.unused if n not in _NEVER_A_REPLY]):
        raise InputError(f"{path}: is the reply its {reply} or its {unknown[0]!r:.40}? Say which with --reply-field")
    for role in (reply, "utterance")[: 1 + ("utterance" in found)]:
        if (row := next((row for row, record in enumerate(records, 1) if role not in record), None)) is not None:
            raise InputError(f"{path}, row {row}: no {fields.describe(role)}")
    return _File(
        str(path),
        [record[reply] for record in records],
        [record["utterance"] for record in records] if "utterance" in found else None,
        [record.get(others[-1], "") if others else "" for record in records],
        is_bare=len(found) == 1 and not fields.unused and "json" not in "".join(path.suffixes).lower(),
    )


def _rows_before_blanks(file: _File) -> int:
    if not file.is_bare:
        return len(file.replies)
    return next((row for row in range(len(file.replies), 0, -1) if file.replies[row - 1]), 0)


def _order(file: _File, lead: _File, rows: int) -> Sequence[int]:
    """For each row of `lead`, the row of `file` that answers the same utterance."""
    if not _rows_before_blanks(file) <= rows <= len(file.replies):
        raise InputError(f"{file.name} has {len(file.replies):,} rows but {lead.name} has {rows:,}")
    if file.utterances is None or lead.utterances is None or file.utterances == lead.utterances:
        return range(rows)
    waiting: dict[str, list[int]] = {}
    for row in reversed(range(rows)):
        waiting.setdefault(" ".join(file.utterances[row].split()), []).append(row)
    order = []
    for row, utterance in enumerate(lead.utterances, 1):
        if not (candidates := waiting.get(" ".join(utterance.split()))):
            raise InputError(f"{file.name} has no reply to row {row} of {lead.name}, {utterance!r:.60}")
        order.append(candidates.pop())
    return order
