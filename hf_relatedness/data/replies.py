"""Files of replies from any system, lined up row by row."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.data import tables
from hf_relatedness.data.cells import text_of
from hf_relatedness.data.columns import COLUMNS
from hf_relatedness.data.containers import Header, read_contents
from hf_relatedness.data.dialogue import Dialogues
from hf_relatedness.data.turns import history_of

_COLUMNS = {
    "history": ("history",),
    "utterance": (*COLUMNS["utterance"], "utterances", "inputs", "prompts"),
    "reply": ("reply", "replies", "prediction", "predictions", "pred", "hypothesis", "generated", "generated_text"),
    "output": ("output", "completion", "answer"),
    "response": ("response", "trg"),
    "reference": ("reference", "references", "target", "gold", "ground_truth"),
}
# Of the last four roles, the first that a file has is its reply, and the last that is left its reference.
_ANSWERS = list(_COLUMNS)[-4:]
_NEVER_A_REPLY = {"", "id", "index", "dialogue", "speaker", "turn"}


@dataclass
class ReplyFiles:
    """Every list has a row for each utterance. A reference that is missing is empty."""

    replies: dict[str, list[str]] = field(default_factory=dict)  # by file name
    utterances: list[str] | None = None
    references: list[str] | None = None
    histories: list[tuple[str, ...]] | None = None  # the turns before each utterance, if any has some


@dataclass
class _File:
    name: str
    replies: list[str]
    utterances: list[str] | None
    references: list[str]
    histories: list[tuple[str, ...]]
    is_bare: bool = False  # one text a line, so that blank lines at its end may or may not be rows


def read_reply_files(
    paths: Sequence[Path],
    source: Dialogues | None = None,
    references: Path | None = None,
    reply_field: str | None = None,
    encoding: str | None = None,
    history: bool = False,
) -> ReplyFiles:
    """For files that hold replies alone, `source` is the dialogue file that was replied to, and `references` has
    one a line. `reply_field` is a further name for the reply, which comes before the usual ones. With `history`, or
    if a file has one, `source` has a row for each whole conversation.
    """
    if len(set(paths)) < len(paths):
        raise InputError("a file is given twice")
    files = [_read(path, reply_field, encoding) for path in paths]
    with_history = [file for file in files if any(file.histories)]
    if source is not None:
        exchanges = list(source.conversations() if history or with_history else source.exchanges())
        utterances, responses = [e.utterance for e in exchanges], [e.response or "" for e in exchanges]
        lead = _File(source.name, utterances, utterances, responses, [e.history for e in exchanges])
    else:
        lead = next((file for file in with_history + files if file.utterances), None) or max(
            files, key=_rows_before_blanks
        )
    rows = _rows_before_blanks(lead)
    if not rows:
        raise InputError(f"{lead.name} is empty")
    if rows < len(lead.replies):
        warnings.warn(
            f"the blank lines that end {lead.name} are not counted; if they are replies, give --input", stacklevel=2
        )

    lined_up = ReplyFiles(utterances=lead.utterances, histories=lead.histories if any(lead.histories) else None)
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
        given = _read(references, "reference", encoding)
        known = [given.replies[row] for row in _order(given, lead, rows)]
    lined_up.references = known if any(map(str.strip, known)) else None
    return lined_up


def _read(path: Path, reply_field: str | None, encoding: str | None) -> _File:
    named = [tables.plain_name(reply_field)] if reply_field else []
    names = {role: [name for name in known if name not in named] for role, known in _COLUMNS.items()}
    names["reply"] = named + names["reply"]
    records, unused = _records(path, names, encoding)
    found = {role for record in records for role in record}
    reply, *others = [role for role in _ANSWERS if role in found] or ["reply"]
    if reply in ("response", "reference") and (unknown := [name for name in unused if name not in _NEVER_A_REPLY]):
        raise InputError(f"{path}: is the reply its {reply} or its {unknown[0]!r:.40}? Say which with --reply-field")
    for role in (reply, "utterance")[: 1 + ("utterance" in found)]:
        if (row := next((row for row, record in enumerate(records, 1) if role not in record), None)) is not None:
            raise InputError(f"{path}, row {row}: no {_described(role, names)}")
    return _File(
        str(path),
        [record[reply] for record in records],
        [record["utterance"] for record in records] if "utterance" in found else None,
        [record.get(others[-1], "") if others else "" for record in records],
        [record.get("history", ()) for record in records],
        is_bare=len(found) == 1 and not unused and "json" not in "".join(path.suffixes).lower(),
    )


def _records(path: Path, names: tables.ColumnNames, encoding: str | None) -> tuple[list[dict[str, Any]], list[str]]:
    """Each record's texts by role, and the names of the other fields. Null is an empty text."""
    header = Header(lambda row: min(2, len(tables.match_columns(row, names))), _described("reply", names))
    contents = read_contents(path, header, encoding, keep_blank=True)
    records, unused = [], {}

    @cache
    def keys_of(found: tuple[str, ...]) -> dict[str, str]:
        keys = {role: found[place] for role, place in tables.match_columns(found, names).items()}
        unused.update(dict.fromkeys(tables.plain_name(name) for name in found if name not in keys.values()))
        return keys

    for number, item in contents.items:
        try:
            if isinstance(item, dict):
                keys = keys_of(tuple(item))
                records.append({role: _value(item[key], role, "post" in item) for role, key in keys.items()})
            elif item is not None or contents.container == "JSON":
                records.append({"reply": (text_of(item, "reply") or "").strip()})
        except InputError as error:
            raise InputError(f"{path}, {contents.unit} {number}: {error}") from error
    return records, list(unused)


def _value(cell: Any, role: str, is_tokens: bool) -> str | tuple[str, ...]:
    return history_of(cell) if role == "history" else text_of(cell, role, is_tokens) or ""


def _described(role: str, names: tables.ColumnNames) -> str:
    return f"{role} (or {', '.join(name for name in names[role] if name != role)})"


def _rows_before_blanks(file: _File) -> int:
    if not file.is_bare:
        return len(file.replies)
    return next((row for row in range(len(file.replies), 0, -1) if file.replies[row - 1]), 0)


def _order(file: _File, lead: _File, rows: int) -> Sequence[int]:
    """For each row of `lead`, the row of `file` that answers the same utterance, after the same turns if it has any."""
    if not _rows_before_blanks(file) <= rows <= len(file.replies):
        raise InputError(f"{file.name} has {len(file.replies):,} rows but {lead.name} has {rows:,}")
    if file.utterances is None or lead.utterances is None:
        return range(rows)
    has_history = any(file.histories)
    if file.utterances == lead.utterances and not has_history:
        return range(rows)

    def key(utterance: str, history: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(" ".join(text.split()) for text in (*history * has_history, utterance))

    waiting: dict[tuple[str, ...], list[int]] = {}
    for row in reversed(range(rows)):
        waiting.setdefault(key(file.utterances[row], file.histories[row]), []).append(row)
    order = []
    for row, (utterance, history) in enumerate(zip(lead.utterances, lead.histories, strict=True), 1):
        if not (candidates := waiting.get(key(utterance, history))):
            after = ", with the same history" * has_history
            raise InputError(f"{file.name} has no reply to row {row} of {lead.name}, {utterance!r:.60}{after}")
        order.append(candidates.pop())
    return order
