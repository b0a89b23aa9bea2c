"""Edges from the ConceptNet dump, triple files, edge lists and networkx graphs."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from hf_relatedness.data import tables
from hf_relatedness.data.lines import read_lines
from hf_relatedness.data.word_graph import Triple
from hf_relatedness.errors import InputError

if TYPE_CHECKING:
    import networkx

GraphSource = Union[str, os.PathLike[str], "networkx.Graph"]

_UNNAMED_RELATION = "RelatedTo"
_COLUMNS = {
    "head": ("head", "source", "subject", "start", "from"),
    "relation": ("relation", "rel", "predicate", "label", "type"),
    "tail": ("tail", "target", "object", "end", "to"),
}
_HEADERLESS = {2: {"head": 0, "tail": 1}, 3: {"head": 0, "relation": 1, "tail": 2}}
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")


def read_triples(source: GraphSource, language: str) -> Iterator[Triple]:
    """Stream a graph's edges. `language` picks from the ConceptNet dump; other sources are taken whole."""
    if isinstance(source, str | os.PathLike):
        return _from_file(Path(source), language)
    if not hasattr(source, "edges"):
        raise InputError(f"a graph is a file or a networkx graph, not a {type(source).__name__}")
    return ((str(head), _relation(data), str(tail)) for head, tail, data in source.edges(data=True))


def _relation(attributes: dict[str, Any]) -> str:
    return next((str(attributes[name]) for name in _COLUMNS["relation"] if name in attributes), _UNNAMED_RELATION)


def _from_file(path: Path, language: str) -> Iterator[Triple]:
    lines = read_lines(path)
    head = list(islice(lines, tables.HEAD_LINES))
    lines = chain(head, lines)
    if any(line.startswith("/a/[") for line in head):
        yield from _conceptnet(path, lines, language)
        return
    if head and head[0].startswith("{") and '"csk_triples"' in head[0]:
        yield from _commonsense_conversation(path, head[0])
        return
    layout = _header(head) or _layout_without_header(path, head)
    for number, row in tables.read_rows(path, lines, layout):
        if not (row["head"] and row["tail"]):
            raise InputError(f"{path}, line {number}: an edge needs a head and a tail, in {layout.width} columns")
        yield row["head"], row.get("relation") or _UNNAMED_RELATION, row["tail"]


def _conceptnet(path: Path, lines: Iterable[str], language: str) -> Iterator[Triple]:
    """Rows are URI, /r/Relation, /c/en/ice_cream/n, the same for the tail, and JSON; nothing is quoted."""
    prefix = f"/c/{language}/"
    for number, line in enumerate(lines, 1):
        if prefix not in line:
            continue
        row = line.split("\t", 4)
        if len(row) < 5:
            raise InputError(f"{path}, line {number}: a ConceptNet row has five tab-separated columns")
        if row[2].startswith(prefix) and row[3].startswith(prefix):
            yield row[2].split("/")[3], row[1].removeprefix("/r/"), row[3].split("/")[3]


def _commonsense_conversation(path: Path, line: str) -> list[Triple]:
    """Its `resource.txt` is one line of JSON, in which a triple is "head, Relation, tail"."""
    try:
        triples = (triple.split(", ") for triple in json.loads(line)["csk_triples"])
        return [(head, relation, tail) for head, relation, tail in triples]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f'{path}: expected a line of JSON whose csk_triples are "head, Relation, tail"') from error


def _header(head: list[str]) -> tables.Layout | None:
    layout = tables.find_header(head, _COLUMNS, ("head", "tail"))
    if layout is None:
        return None
    # Under full rows, "start  Antonym  end" is an edge and no header.
    above = (tables.cells(line, layout.delimiter) for line in head[: layout.skipped_lines - 1])
    if any(len(row) == layout.width and all(row) for row in above):
        return None
    return None if layout.width == 3 and layout.columns == _HEADERLESS[2] | {"tail": 2} else layout


def _layout_without_header(path: Path, head: list[str]) -> tables.Layout:
    advice = "expected head, relation and tail columns, or a header line that names them"
    for delimiter in tables.DELIMITERS:
        rows = [row for line in head if any(row := tables.cells(line.strip(f"{delimiter}\n"), delimiter))]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        if width == 3 and all(_NUMBER.fullmatch(row[-1].strip()) for row in rows):
            raise InputError(f"{path}: the third column holds numbers, which may be weights; {advice}")
        if width in _HEADERLESS and not rows[0][0].startswith(("{", "[", "<")):
            return tables.Layout(delimiter, _HEADERLESS[width], width)
    raise InputError(f"{path} is not a graph: {advice}")
