"""The lines of a UTF-8 text file, which may be gzipped."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from hf_relatedness.errors import InputError

STANDARD_INPUT = Path("-")
_ENCODING = "utf-8-sig"


def extension(path: Path) -> str:
    """The extension that tells the layout: ".tsv" for "graph.TSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file")
    if path != STANDARD_INPUT and not path.exists():
        raise InputError(f"no such file: {path}")


def read_lines(path: Path) -> Iterator[str]:
    require_file(path)
    try:
        with _open(path) as lines:
            for line in lines:
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from error


def _open(path: Path) -> TextIO:
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), encoding=_ENCODING, closefd=False)
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=_ENCODING)
    return path.open(encoding=_ENCODING)
