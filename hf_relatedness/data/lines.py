"""The lines of a text file, which may be compressed."""

import bz2
import codecs
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from hf_relatedness.base.errors import InputError

STANDARD_INPUT = Path("-")
LONGEST_RECORD = 2**24  # characters, once decompressed

_BLOCK = 2**16  # characters
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def extension(path: Path) -> str:
    """The extension that tells the layout: ".tsv" for "graph.TSV.gz"."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in _OPENERS else suffix


def require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file")
    if path != STANDARD_INPUT and not path.exists():
        raise InputError(f"no such file: {path}")


def read_lines(path: Path, encoding: str | None = None, longest: int = LONGEST_RECORD) -> Iterator[str]:
    return whole_lines(path, read_pieces(path, encoding), longest)


def read_pieces(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The lines, with a very long one in pieces, so that no file can fill the memory."""
    return chain.from_iterable(_blocks_of_pieces(path, encoding))


def _blocks_of_pieces(path: Path, encoding: str | None) -> Iterator[list[str]]:
    try:
        name = codecs.lookup(encoding or "utf-8").name
        "".encode(name)  # "zip" and "hex" are codecs too
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; try cp932 (Shift-JIS), utf-16 or cp1252") from error
    try:
        with opened(path, "rt", encoding={"utf-8": "utf-8-sig", "shift_jis": "cp932"}.get(name, name)) as file:
            while block := file.read(_BLOCK) + file.readline(LONGEST_RECORD // 16):
                if "\0" in block:
                    raise InputError(f"{path} has a NUL, which text has not; if it is UTF-16, give --encoding utf-16")
                *lines, rest = block.split("\n")
                yield [line + "\n" for line in lines] + [rest] * bool(rest)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {name.upper()} text; save it as UTF-8, or name its encoding with --encoding, "
            "such as cp932 (Shift-JIS), utf-16 or cp1252"
        ) from error


def whole_lines(path: Path, pieces: Iterator[str], longest: int = LONGEST_RECORD) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if line[-1] != "\n":
            parts, size = [line], len(line)
            while size <= longest and parts[-1][-1] != "\n" and (piece := next(pieces, "")):
                parts.append(piece)
                size += len(piece)
            if size > longest:
                raise InputError(f"{path}, line {number}: longer than the limit of {longest:,} characters")
            line = "".join(parts)
        yield line


@contextmanager
def opened(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    require_file(path)
    is_piped, opener = path == STANDARD_INPUT, _OPENERS.get(path.suffix.lower())
    with (
        open(sys.stdin.fileno(), mode, closefd=False, **options)
        if is_piped
        else (opener or open)(path, mode, **options) as file
    ):
        try:
            yield file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if opener is None:
                raise
            raise InputError(f"{path} is not a whole {opener.__module__} file: {error}") from error
