"""Edges from the ConceptNet dump, triple files, edge lists and networkx graphs."""

import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.data import tables
from hf_relatedness.data.containers import Header, read_contents
from hf_relatedness.data.data_sets import is_data_set, load_data_set, records_of
from hf_relatedness.data.lines import LONGEST_RECORD, extension, opened, read_lines
from hf_relatedness.data.word_graph import Triple

if TYPE_CHECKING:
    import networkx

GraphSource = Union[str, os.PathLike[str], "networkx.Graph", Iterable[Any]]

_LARGEST = 16 * LONGEST_RECORD  # of what is read whole: GraphML, and the one line of `resource.txt`
_UNNAMED_RELATION = "RelatedTo"
_COLUMNS = {
    "head": ("head", "subject", "arg1", "node1", "entity1", "word1", "start", "from", "source"),
    "relation": ("relation", "rel", "predicate", "verb", "edge", "label", "type"),
    "tail": ("tail", "object", "arg2", "node2", "entity2", "word2", "end", "to", "target"),
}
_HEADERLESS = {2: {"head": 0, "tail": 1}, 3: {"head": 0, "relation": 1, "tail": 2}}
_SPACED_EDGE = re.compile(r"[^\s,;|]+ [^\s,;|]+(?: \{.*\}| [-\d.e]+)?")  # as networkx writes an edge list
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")


def read_triples(source: GraphSource, language: str, encoding: str | None = None) -> Iterator[Triple]:
    """Stream a graph's edges. `language` picks from ConceptNet; other sources are taken whole."""
    if isinstance(source, str | os.PathLike):
        if is_data_set(Path(source)):
            return _from_records(
                enumerate(records_of(load_data_set(Path(source), "train")), 1), f"{source}, row", language
            )
        return _from_file(Path(source), language, encoding)
    if hasattr(source, "edges"):
        return ((str(head), _relation(data), str(tail)) for head, tail, data in source.edges(data=True))
    if not isinstance(source, Iterable):
        raise InputError(f"a graph is a file, a data set, edges or a networkx graph, not a {type(source).__name__}")
    return _from_records(enumerate(records_of(source), 1), "edge", language)


def _relation(attributes: dict[str, Any]) -> str:
    return next((str(attributes[name]) for name in _COLUMNS["relation"] if name in attributes), _UNNAMED_RELATION)


def _from_file(path: Path, language: str, encoding: str | None) -> Iterator[Triple]:
    if extension(path) in (".graphml", ".xml"):
        yield from read_triples(_graphml(path), language)
        return
    if extension(path) in (".parquet", ".xlsx", ".json", ".jsonl", ".ndjson"):
        header = Header(lambda row: {"head", "tail"} <= tables.match_columns(row, _COLUMNS).keys(), "a head and a tail")
        yield from _from_records(read_contents(path, header, encoding).items, f"{path}, row", language)
        return
    lines = read_lines(path, encoding, _LARGEST)
    head = list(islice(lines, tables.HEAD_LINES))
    lines = chain(head, lines)
    if any(line.startswith("/a/[") for line in head):
        yield from _conceptnet(path, lines, language)
        return
    if head and head[0].startswith("{") and '"csk_triples"' in head[0]:
        yield from _commonsense_conversation(path, head[0])
        return
    head = ["\n" if line.startswith("# ") else line for line in head]
    lines = ("\n" if line.startswith("# ") else line for line in lines)
    if "".join(head).strip() and all(_SPACED_EDGE.fullmatch(line.strip()) for line in head if line.strip()):
        yield from _from_records(enumerate((line.split()[:2] or None for line in lines), 1), f"{path}, line", language)
        return
    layout = _header(head) or _layout_without_header(path, head)
    for number, row in tables.read_rows(path, lines, layout):
        if not (row["head"] and row["tail"]):
            raise InputError(f"{path}, line {number}: an edge needs a head and a tail, in {layout.width} columns")
        yield from _edge(row["head"], row.get("relation"), row["tail"], language)


def _from_records(records: Iterable[tuple[int, Any]], where: str, language: str) -> Iterator[Triple]:
    keys_of = lru_cache(8)(
        lambda found: {role: found[at] for role, at in tables.match_columns(found, _COLUMNS).items()}
    )
    for number, record in records:
        if isinstance(record, Mapping):
            row = {role: record[key] for role, key in keys_of(tuple(record)).items()}
        elif isinstance(record, list | tuple) and len(record) in _HEADERLESS:
            row = {role: record[place] for role, place in _HEADERLESS[len(record)].items()}
        elif record is None:  # the end of a sheet
            continue
        else:
            row = {}
        if not all(isinstance(row.get(end), str | int) and row[end] != "" for end in ("head", "tail")):
            raise InputError(f"{where} {number}: an edge needs a head and a tail, not {record!r:.80}")
        yield from _edge(str(row["head"]), str(row.get("relation") or ""), str(row["tail"]), language)


def _edge(head: str, relation: str | None, tail: str, language: str) -> list[Triple]:
    """None, where ConceptNet's names for the ends are of another language or not of concepts."""
    if not (head.startswith("/c/") or tail.startswith("/c/")):
        return [(head, relation or _UNNAMED_RELATION, tail)]
    if not (head.startswith(prefix := f"/c/{language}/") and tail.startswith(prefix)):
        return []
    return [(head.split("/")[3], (relation or _UNNAMED_RELATION).removeprefix("/r/"), tail.split("/")[3])]


def _graphml(path: Path) -> "networkx.Graph":
    """With each node's label for its name, where it has one."""
    import networkx

    with opened(path, "rb") as file:
        content = file.read(_LARGEST + 1)
    if len(content) > _LARGEST:
        raise InputError(f"{path} is over the limit of {_LARGEST:,} bytes; save it as rows of head, relation and tail")
    try:
        graph = networkx.read_graphml(io.BytesIO(content), force_multigraph=True)
    except (networkx.NetworkXError, LookupError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not whole GraphML: {first_line(error)}") from error
    names = {node: own.get("label") or own.get("name") or node for node, own in graph.nodes(data=True)}
    return networkx.relabel_nodes(graph, names)


def _conceptnet(path: Path, lines: Iterable[str], language: str) -> Iterator[Triple]:
    """Rows are URI, /r/Relation, /c/en/ice_cream/n, the same for the tail, and JSON; nothing is quoted."""
    prefix = f"/c/{language}/"
    for number, line in enumerate(lines, 1):
        if prefix not in line:
            continue
        row = line.split("\t", 4)
        if len(row) < 5:
            raise InputError(f"{path}, line {number}: a ConceptNet row has five tab-separated columns")
        if row[2].startswith(prefix):
            yield from _edge(row[2], row[1], row[3], language)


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
    # "start  Antonym  end" is an edge and no header.
    is_edge = layout.width == 3 and "relation" not in layout.columns and layout.columns["tail"] == 2
    return None if is_edge and tables.header_of(head, layout)[0].lower() in ("start", "head", "from") else layout


def _layout_without_header(path: Path, head: list[str]) -> tables.Layout:
    advice = "expected head, relation and tail columns, or a header line that names them"
    for delimiter in tables.DELIMITERS:
        rows = [row for line in head if any(row := tables.cells(line.strip(f"{delimiter}\n"), delimiter))]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        if width == 3 and all(_NUMBER.fullmatch(row[-1].strip()) for row in rows):
            raise InputError(f"{path}: the third column holds numbers, which may be weights; {advice}")
        if rows and len(named := tables.match_columns(rows[0], _COLUMNS)) == 2 and "relation" in named:
            raise InputError(f"{path}: its header must name both a head and a tail column")
        if width in _HEADERLESS and not rows[0][0].startswith(("{", "[", "<")):
            return tables.Layout(delimiter, _HEADERLESS[width], width)
    raise InputError(f"{path} is not a graph: {advice}")
