"""Files and folders that appear whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield an unused path near `target`, and move the file or folder written there into place on success."""
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield target  # a pipe or device such as /dev/stdout must be written to, never replaced
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # A folder that exists may be a mounted volume, which nothing can be renamed into from outside.
    draft = (target if target.is_dir() else target.parent) / f".{target.name}.{secrets.token_hex(4)}.partial"
    try:
        yield draft
        if draft.is_dir() and target.is_dir():
            # Other files in the folder, such as a README, are the user's and stay.
            for file in draft.iterdir():
                file.replace(target / file.name)
        else:
            draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)
