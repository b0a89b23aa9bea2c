"""The benchmarks that are scripts of their own. Each installs its peers under the work folder."""

import subprocess
import sys
from pathlib import Path

from timing import COMMAND, process

HERE = Path(__file__).parent.parent


def _run(script, *flags):
    subprocess.run([sys.executable, HERE / script, *map(str, flags)], check=True)


def scoring(bench):
    index = bench.work / "index"
    process(COMMAND, "index", "--corpus", bench.corpus, "--graph", bench.graph, "--output", index, "--overwrite")
    _run("scoring_speed.py", "--corpus", bench.corpus, "--index", index, "--rounds", bench.rounds)


def style(bench):
    _run("style/speed.py", "--corpus", bench.speaker or bench.input, "--pairs", 640, "--peers", bench.work / "trl")


def seq2seq(bench):
    data = ["--corpus", bench.corpus, "--valid", bench.input, "--test", bench.input, "--graph", bench.graph]
    _run("seq2seq/run.py", *data, "--work", bench.work / "seq2seq", "--rounds", bench.rounds)
