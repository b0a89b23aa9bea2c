"""Utterances and responses, from JSON Lines, tables, plain lines or Python objects."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hf_relatedness.data.records import Fields, Record, read_records
from hf_relatedness.errors import InputError

PairSource = str | os.PathLike[str] | Iterable[Sequence[str]] | Iterable[Mapping[str, Any]]

COLUMNS = {
    "utterance": ("utterance", "prompt", "src", "input", "question", "post"),
    "response": ("response", "completion", "trg", "output", "answer"),
}


class Exchange(NamedTuple):
    utterance: str
    response: str | None = None


def read_exchanges(path: Path) -> Iterator[Exchange]:
    """Stream a dialogue file, or one with an utterance a line."""
    return (Exchange(**record) for record in read_records(path, Fields(COLUMNS, ["utterance"]), "utterance"))


def read_pairs(source: PairSource) -> Iterator[tuple[str, str]]:
    """Stream (utterance, response) from a file, or from pairs or records such as a `datasets.Dataset` holds."""
    fields = Fields(COLUMNS, list(COLUMNS))
    is_file = isinstance(source, str | os.PathLike)
    records = read_records(Path(source), fields, None) if is_file else _objects(source, fields)  # type: ignore[arg-type]
    return ((record["utterance"], record["response"]) for record in records)


def _objects(items: Iterable[Any], fields: Fields) -> Iterator[Record]:
    for number, item in enumerate(items, 1):
        try:
            if not isinstance(item, Mapping):
                if isinstance(item, str) or not hasattr(item, "__len__") or len(item) != 2:
                    raise InputError(f"expected (utterance, response), not {item!r:.60}")
                item = dict(zip(COLUMNS, item, strict=True))
            record = fields.pick(item)
        except InputError as error:
            raise InputError(f"pair {number}: {error}") from error
        yield record
