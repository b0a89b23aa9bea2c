"""Eq. 7 and 8 as one would first write them, with a `Counter` and networkx: CORPUS GRAPH OUTPUT."""

import gzip
import json
import math
import sys
from collections import Counter, defaultdict
from itertools import product

import networkx as nx

from hf_relatedness.text.words import fold_term, split


def lines(path):
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        yield from file


def main(corpus, graph_file, output):
    asked, said, together, pairs = Counter(), Counter(), Counter(), 0
    for record in map(json.loads, lines(corpus)):
        utterance, response = (set(split(record[side], "en")) for side in ("utterance", "response"))
        asked.update(utterance)
        said.update(response)
        together.update(product(utterance, response))
        pairs += 1
    rows = (line.rstrip("\n").split("\t") for line in lines(graph_file))
    graph = nx.Graph((fold_term(head, "en"), fold_term(tail, "en")) for head, _, tail in rows)
    near = defaultdict(set, {node: {node, *graph[node]} for node in graph})  # far quicker than a search for each word
    related = defaultdict(dict)
    for (x, y), count in together.items():
        if (bits := math.log2(count * pairs / (asked[x] * said[y]))) > 0 and (
            x == y or not near[x].isdisjoint(near[y])
        ):
            related[x][y] = bits
    with open(output, "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(json.dumps(related))


if __name__ == "__main__":
    main(*sys.argv[1:])
