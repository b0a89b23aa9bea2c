"""A dict that keeps only what was last used."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def recent(kept: dict[Key, Value], key: Key, make: Callable[[], Value], most: int) -> Value:
    """The value of `key`, made if it is not kept."""
    value = kept[key] = kept.pop(key) if key in kept else make()
    if len(kept) > most:
        del kept[next(iter(kept))]
    return value


def last_saved(file: Path) -> int:
    """For a key, so that what is saved anew under the same name is loaded anew. 0 if it is no local file."""
    return file.stat().st_mtime_ns if file.is_file() else 0
