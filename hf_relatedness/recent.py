"""A dict that keeps only what was last used."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def recent(kept: dict[Key, Value], key: Key, make: Callable[[], Value], most: int) -> Value:
    """The value of `key`, made if it is not kept."""
    value = kept[key] = kept.pop(key) if key in kept else make()
    if len(kept) > most:
        del kept[next(iter(kept))]
    return value
