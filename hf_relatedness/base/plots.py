"""Pictures, where the "plot" extra is installed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hf_relatedness.base.outputs import staged

_MAKER = "hf-relatedness"


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def is_own_plot(path: Path) -> bool:
    return path.is_file() and f"Software\0{_MAKER}".encode() in path.read_bytes()


@contextmanager
def figure(path: Path, inches: tuple[float, float]) -> Iterator[Any]:
    """A matplotlib figure to draw on, which is then saved as a PNG."""
    from matplotlib.figure import Figure

    drawing = Figure(figsize=inches, layout="constrained")
    yield drawing
    with staged(path) as draft:
        drawing.savefig(draft, format="png", dpi=120, metadata={"Software": _MAKER})
