"""Clocks, turns, and the lines of the report."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

COMMAND = Path(sys.executable).with_name("hf-relatedness")

# A child's peak memory starts at its parent's, so a small process stands between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def now() -> float:
    if (torch := sys.modules.get("torch")) and torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], object]) -> float:
    start = now()
    work()
    return now() - start


def process(*command: object) -> tuple[float, float]:
    """Seconds from start to exit, and peak memory in GB (on Linux)."""
    start = now()
    done = subprocess.run(
        [sys.executable, "-Sc", _PEAK, *map(str, command)], capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stderr)
    return now() - start, int(done.stdout) * 1024 / 1e9


def in_turns(inputs: Iterable, *rivals: Callable) -> list[list]:
    """Each rival's result for each input. Who goes first changes from round to round."""
    results: list[list] = [[] for _ in rivals]
    for number, given in enumerate(inputs):
        for place in list(range(len(rivals)))[:: (-1) ** number]:
            results[place].append(rivals[place](given))
    return results


def ratios(above: Iterable[float], below: Iterable[float], less: float = 0) -> list[float]:
    return [a / b - less for a, b in zip(above, below, strict=True)]


def spread(values: list[float], form: str = "{:.2f}×") -> str:
    middle, lowest, highest = (form.format(pick(values)) for pick in (statistics.median, min, max))
    return f"{middle} ({lowest} to {highest})" if len(values) > 1 else middle


def report(what: str, *figures: str) -> None:
    print(f"{what}: {'; '.join(figures)}", flush=True)


def usual(times: list[float]) -> str:
    middle = statistics.median(times)
    return f"{middle:.2f} s" if middle >= 0.2 else f"{middle * 1_000:.2f} ms"


def cores() -> int:
    return os.cpu_count() or 1
