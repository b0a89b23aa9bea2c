"""Building indexes, through the command line: from raw files to a saved folder."""

import json
import sys
from pathlib import Path

import made_up
from timing import COMMAND, cores, in_turns, process, ratios, report, seconds, spread, usual

from hf_relatedness import Dialogues, RelatednessIndex


def _build(bench, *flags, processes=1):
    return process(COMMAND, "index", "--output", bench.work / "index", "--overwrite", "--num-proc", processes, *flags)


def index(bench):
    files, values = ["--corpus", bench.corpus, "--graph", bench.graph, "--form", "paper"], bench.work / "plain.json"
    plain = [sys.executable, Path(__file__).with_name("plain_index.py"), bench.corpus, bench.graph, values]
    rivals = (
        (lambda _: process(*plain)),
        (lambda _: _build(bench, *files)),
        (lambda _: _build(bench, *files, processes=cores())),
    )
    (peer, peer_memory), *ours = (zip(*runs, strict=True) for runs in in_turns(range(bench.rounds), *rivals))
    report("Counter and networkx", usual(peer), f"{max(peer_memory):.2f} GB")
    for name, (times, memory) in zip(("one process", f"{cores()} processes"), ours, strict=True):
        report(f"Index, {name}", usual(times), f"{max(memory):.2f} GB", f"{spread(ratios(peer, times))} as fast")

    built, expected = RelatednessIndex.from_pretrained(bench.work / "index"), json.loads(values.read_text())
    found = {}

    def score_every_word():
        for start in range(0, len(built.words), 2_000):
            cells = built._relatedness(list(range(start, min(len(built.words), start + 2_000)))).tocoo()
            for x, y, bits in zip((cells.row + start).tolist(), cells.col.tolist(), cells.data.tolist(), strict=True):
                found[built.words[x], built.words[y]] = bits

    lazy = seconds(score_every_word)
    expected = {(x, y): bits for x, own in expected.items() for y, bits in own.items()}
    worst = max(abs(found.get(pair, 0) - expected.get(pair, 0)) for pair in found.keys() | expected.keys())
    report("Values of eq. 7", f"{len(expected):,}", f"largest difference {worst:.0e}", f"all scored in {lazy:.1f} s")


def large_index(bench):
    large = bench.kept("tenfold.jsonl.gz", lambda path: made_up.tenfold(path, list(Dialogues(bench.corpus))))
    rivals = (
        lambda _, own=own: _build(bench, "--corpus", own, "--graph", bench.graph) for own in (bench.corpus, large)
    )
    (small, _), (times, memory) = (zip(*runs, strict=True) for runs in in_turns(range(bench.few_rounds), *rivals))
    report("Index of 10× the pairs", usual(times), f"{max(memory):.2f} GB", f"{spread(ratios(times, small))} the time")


def conceptnet(bench):
    dump = bench.kept("conceptnet.csv.gz", made_up.conceptnet_dump)
    rivals = (lambda _: process("gzip", "-dc", dump)), (lambda _: _build(bench, "--graph", dump))
    (peer, _), (times, memory) = (zip(*runs, strict=True) for runs in in_turns(range(bench.few_rounds), *rivals))
    title = f"ConceptNet dump of {dump.stat().st_size / 1e6:.0f} MB"
    report(title, usual(times), f"{max(memory):.2f} GB", f"{spread(ratios(times, peer))} the time of gzip -dc")
