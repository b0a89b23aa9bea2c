"""Rows of cells as a table. The first row is the header, and the first column names the rows. Cells stay text."""

import re
from collections.abc import Sequence

from rich.cells import cell_len

from hf_relatedness.base.terminal import printable

_MARKUP = re.compile(r"[\\`*~<>|&$!#@]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|(?<=\w):(?=//)|(?<=www)\.")


def plain(text: str) -> str:
    return printable(re.sub(r"[^\S ]", " ", text))


def escaped(text: str) -> str:
    """`text` as Markdown that shows it, on one line and without a link."""
    return _MARKUP.sub(r"\\\g<0>", plain(text).strip())


def aligned(rows: Sequence[Sequence[str]]) -> str:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for name, *others in cells:
        padded = (" " * (width - cell_len(cell)) + cell for cell, width in zip(others, widths[1:], strict=True))
        lines.append("  ".join([name + " " * (widths[0] - cell_len(name)), *padded]).rstrip())
    return "\n".join(lines)


def markdown(rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(map(escaped, row))} |" for row in rows)
    return "\n".join([header, "|---|" + "--:|" * (len(rows[0]) - 1), *body])
