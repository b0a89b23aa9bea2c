"""`hf-relatedness index`, from raw files to a saved folder, beside a process that only reads and splits the corpus."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

READ_AND_SPLIT = """
import gzip, json, sys
from hf_relatedness.words import split
path, language = sys.argv[1:]
for line in (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8"):
    pair = json.loads(line)
    split(pair["utterance"], language), split(pair["response"], language)
"""


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and peak memory in GB (on Linux)."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, help="JSON Lines with utterance and response")
    parser.add_argument("--graph", required=True)
    parser.add_argument("--language", default="en")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        build = [Path(sys.executable).with_name("hf-relatedness"), "index", "--output", folder, "--overwrite"]
        build += ["--corpus", arguments.corpus, "--graph", arguments.graph]
        read = [sys.executable, "-c", READ_AND_SPLIT, arguments.corpus, arguments.language]
        rounds = [(*measure(build), measure(read)[0]) for _ in range(arguments.rounds)]
    building, memory, reading = zip(*rounds, strict=True)
    ratios = [built / read for built, _, read in rounds]
    print(
        f"index {statistics.median(building):.1f} s, {max(memory):.2f} GB; read and split "
        f"{statistics.median(reading):.1f} s; ratio {statistics.median(ratios):.2f} "
        f"({min(ratios):.2f} to {max(ratios):.2f})"
    )


if __name__ == "__main__":
    main()
