"""Files of replies from any system, lined up row by row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hf_relatedness.data.dialogue import COLUMNS, read_exchanges
from hf_relatedness.data.records import Fields, read_records
from hf_relatedness.errors import InputError

_COLUMNS = COLUMNS | {
    "reply": ("reply", "prediction", "hypothesis", "generated", "generation", "generated_text"),
    "reference": ("reference", "target", "gold"),
}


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
    is_bare: bool = False  # one reply a line, so that blank lines at its end may or may not be replies


def read_reply_files(paths: Sequence[Path], source: Path | None = None) -> ReplyFiles:
    """`source` is the dialogue file that was replied to, for files that hold replies alone."""
    if len(set(paths)) < len(paths):
        raise InputError("a file is given twice")
    files = [_read(path) for path in paths]
    if source is not None:
        exchanges = list(read_exchanges(source))
        utterances, responses = [e.utterance for e in exchanges], [e.response or "" for e in exchanges]
        lead = _File(str(source), utterances, utterances, responses)
    else:
        lead = next((file for file in files if file.utterances), None) or max(files, key=_rows_before_blanks)
    rows = _rows_before_blanks(lead)
    if not rows:
        raise InputError(f"{lead.name} is empty")

    lined_up = ReplyFiles(utterances=lead.utterances)
    references = lead.references[:rows]
    for file in files:
        order = _order(file, lead, rows)
        lined_up.replies[file.name] = [file.replies[row] for row in order]
        for place, row in enumerate(order):
            if (own := file.references[row]) and references[place] and own.split() != references[place].split():
                raise InputError(f"{file.name}, row {row + 1}: its reference is not that of the other files")
            references[place] = references[place] or own
    lined_up.references = references if any(map(str.strip, references)) else None
    return lined_up


def _read(path: Path) -> _File:
    records = list(read_records(path, Fields(_COLUMNS, [], null_is_empty=True), "reply", keep_blank=True))
    # With no field named for a reply, the response is the reply, as in {"prompt": ..., "completion": ...}.
    reply = "reply" if any("reply" in record for record in records) else "response"
    reference = "reference" if reply == "response" or any("reference" in record for record in records) else "response"
    has_utterances = any("utterance" in record for record in records)
    for role in (reply, "utterance")[: 1 + has_utterances]:
        if (row := next((row for row, record in enumerate(records, 1) if role not in record), None)) is not None:
            wanted = Fields(_COLUMNS, []).describe("reply" if role == reply else role)
            raise InputError(f"{path}, row {row}: no {wanted}")
    return _File(
        str(path),
        [record[reply] for record in records],
        [record["utterance"] for record in records] if has_utterances else None,
        [record.get(reference, "") for record in records],
        is_bare=all(len(record) == 1 for record in records) and "json" not in "".join(path.suffixes).lower(),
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
