"""Files and folders that appear whole or not at all, and have one writer at a time."""

import glob
import os
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from hf_relatedness.base.errors import InputError

_INCOMING = ".incoming"  # inside a folder: whole new files, which are to take the place of the old
_RANK_VARIABLES = ("RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK")  # those that accelerate reads

_claims: set[tuple[int, Path]] = set()  # of this process, by thread


@contextmanager
def claimed(target: Path, reentrant: bool = False) -> Iterator[None]:
    """Be the only writer of a file or a folder, or refuse at once. The system frees the lock of a killed process.

    `reentrant` is for the last step of a job, whose caller may have claimed the target for all of it.
    """
    claim = threading.get_ident(), (place := target.resolve())
    if is_stream(target) or (reentrant and claim in _claims):
        yield
        return
    with ExitStack() as stack:
        for folder in reversed([folder for folder in place.parents if not folder.exists()]):
            folder.mkdir(exist_ok=True)
            stack.callback(_try_to, folder.rmdir)  # if nothing came of the job
        # Beside it, since it may not exist yet; and inside, since others may see a mounted folder in another place.
        locks = [place.parent / f".{place.name}.lock", place / ".hf-relatedness.lock"]
        for lock in [lock for lock in locks if lock.parent.is_dir() and os.access(lock.parent, os.W_OK)]:
            try:
                stack.enter_context(FileLock(lock).acquire(blocking=False))
            except Timeout as error:
                raise InputError(f"another run is writing {target}; wait for it, or choose another place") from error
            stack.callback(_try_to, lock.unlink)
        _claims.add(claim)
        stack.callback(_claims.discard, claim)
        yield


def _try_to(tidy: Callable[[], None]) -> None:
    with suppress(OSError):
        tidy()


def is_first_process() -> bool:
    """Of those that `accelerate launch` starts, the one that writes."""
    return all(os.environ.get(name, "0") in ("0", "-1", "") for name in _RANK_VARIABLES)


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


def write_folder(folder: Path, files: Mapping[str, Path | bytes]) -> None:
    """`files` are by their path inside the folder."""
    with claimed(folder), staged(folder) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                (draft / name).write_bytes(content)
            else:
                shutil.copyfile(content, draft / name)


def settle(folder: Path) -> None:
    """Finish replacing a folder's files, if a kill came between two. Others, such as a README, are the user's."""
    with suppress(FileNotFoundError, NotADirectoryError):
        for new in list((folder / _INCOMING).iterdir()):
            if new.is_dir():
                remove(folder / new.name)
            new.replace(folder / new.name)
        (folder / _INCOMING).rmdir()


def is_unsettled(folder: Path) -> bool:
    return (folder / _INCOMING).exists()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def has_content(path: Path) -> bool:
    """Whether a file written there would destroy anything."""
    return path.is_file() and path.stat().st_size > 0


def is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which must be written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def resumable_lines(target: Path, job: str) -> Iterator[tuple[BinaryIO, int]]:
    """As `staged`, for a file of lines that outlives a failure: the file, and the lines that `job` has written."""
    target = target.resolve()
    draft = target.with_name(f".{target.name}.{job}.unfinished")
    with claimed(target):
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
