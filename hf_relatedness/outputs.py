"""Files and folders that appear whole or not at all."""

import glob
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from hf_relatedness.errors import InputError

_INCOMING = ".incoming"  # inside a folder: whole new files, which are to take the place of the old


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an unused path near `target`, and move the file or folder written there into place on success."""
    if is_stream(target):
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # A folder that exists may be a mounted volume, which nothing can be renamed into from outside.
    draft = (target if target.is_dir() else target.parent) / f".{target.name}.{secrets.token_hex(4)}.partial"
    try:
        yield draft
        if draft.is_dir() and target.is_dir():
            settle(target)
            draft.rename(target / _INCOMING)
            settle(target)
        else:
            draft.replace(target)
    finally:
        remove(draft)


def write_folder(folder: Path, files: Mapping[str, Path | bytes], overwrite: bool) -> None:
    """`files` are by their path inside the folder."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if not overwrite and (taken := [name for name in files if (folder / Path(name).parts[0]).exists()]):
        raise InputError(f"{folder / Path(taken[0]).parts[0]} exists; use --overwrite (overwrite=True) to replace it")
    with staged(folder) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content if isinstance(content, bytes) else content.read_bytes())


def settle(folder: Path) -> None:
    """Finish replacing a folder's files, if a kill came between two. Others, such as a README, are the user's."""
    with suppress(FileNotFoundError, NotADirectoryError):
        for new in list((folder / _INCOMING).iterdir()):
            if new.is_dir():
                remove(folder / new.name)
            new.replace(folder / new.name)
        (folder / _INCOMING).rmdir()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which must be written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def resumable_lines(target: Path, job: str) -> Iterator[tuple[BinaryIO, int]]:
    """As `staged`, for a file of lines that outlives a failure: the file, and the lines that `job` has written."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, lock = (target.with_name(f".{target.name}.{ending}") for ending in (f"{job}.unfinished", "lock"))
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"another run is writing {target}") from error
    with held:
        try:
            with draft.open("a+b") as file:
                file.seek(0)
                lines = size = 0
                for line in file:
                    lines, size = (lines + 1, size + len(line)) if line.endswith(b"\n") else (lines, size)
                file.truncate(size)
                yield file, lines
            draft.replace(target)
            for stale in target.parent.glob(f".{glob.escape(target.name)}.{'?' * len(job)}.unfinished"):
                stale.unlink()
        finally:
            if draft.exists() and not draft.stat().st_size:
                draft.unlink()
            with suppress(OSError):
                lock.unlink()
