"""Replies to a shop's customers: plain, with the whole graph in the prompt, and with the graph as an index.

The last is repeated with the graph grown to 10,000 edges. Each system's replies are kept in --work, in a file for
`hf-relatedness evaluate --sheet`. There the right answer follows each question, for the raters.
"""

import argparse
import json
import random
import re
from pathlib import Path

import networkx

from hf_relatedness import Fact, RelatednessIndex, Responder
from hf_relatedness.base import terminal

_SYLLABLES = [a + b + c for a in "bcdfgklmnprstvz" for b in "aeiou" for c in ("", "n", "r", "l", "x")]
_WHOLE = "You answer a shop's customers from these facts, in one sentence.\n"


def rows_of(path):
    return [tuple(line.split("\t")) for line in path.read_text(encoding="utf-8").splitlines() if line]


def grown(edges, size, draw):
    """With made-up products of the same kinds, each with figures and parts of its own."""

    def name():
        return "".join(draw.sample(_SYLLABLES, 3)).capitalize()

    def figure(found):
        return str(draw.randrange(1, 2 * int(found[0]) + 3))

    products, more = [head for head, relation, _ in edges if relation == "IsA" and head[0].isupper()], []
    while len(edges) + len(more) < size:
        like, own = draw.choice(products), name() + draw.choice(["", f" {draw.randrange(10, 900)}", " Pro", " Sport"])
        more += [(own, relation, re.sub(r"\d+", figure, tail)) for head, relation, tail in edges if head == like]
        more += [(f"{name()} {head.split()[-1]}", relation, own) for head, relation, tail in edges if tail == like]
    return draw.sample([*edges, *more][:size], size)


def index_of(edges):
    graph = networkx.MultiDiGraph([(head, tail, {"relation": relation}) for head, relation, tail in edges])
    return RelatednessIndex.from_graph(graph)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="with graph.tsv and questions.tsv")
    parser.add_argument("--model")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--systems", nargs="+", default=["plain", "whole-graph", "index", "large-index"])
    arguments = parser.parse_args()
    terminal.quiet_libraries()
    edges, questions = (rows_of(arguments.folder / f"{name}.tsv") for name in ("graph", "questions"))
    usual = Responder.from_pretrained(arguments.model)
    systems = {
        "plain": {"index": None},
        "whole-graph": {"index": None, "system": _WHOLE + "\n".join(str(Fact(*edge)) for edge in edges)},
        "index": {"index": RelatednessIndex.combine([index_of(edges), usual.index])},
        "large-index": {
            "index": RelatednessIndex.combine([index_of(grown(edges, 10_000, random.Random(0))), usual.index])
        },
    }
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.systems:
        if not (path := arguments.work / f"{name}.jsonl").exists():
            replies = usual.changed(**systems[name]).reply([asked for asked, _ in questions])
            shown = [f"{asked} [right answer: {answer}]" for asked, answer in questions]
            rows = ({"utterance": asked, "reply": reply} for asked, reply in zip(shown, replies, strict=True))
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    main()
