"""The text of a record's field, however it is held."""

from collections.abc import Mapping
from typing import Any

from hf_relatedness.base.errors import InputError


def text_of(value: Any, role: str, is_tokens: bool = False) -> str | None:
    """Of a list of messages, the last; of a message's parts, those that are text."""
    if isinstance(value, str) or value is None:
        return value
    value = list(value) if is_list(value) else value
    if isinstance(value, int | float):
        return None if value != value else str(value)  # pandas writes an empty cell as NaN
    if isinstance(value, list) and all(isinstance(part, str) for part in value) and (is_tokens or len(value) < 2):
        return " ".join(value)
    if isinstance(value, Mapping) and role == "speaker" and isinstance(value.get("name"), str):
        return str(value["name"])
    if isinstance(value, list) and any(isinstance(part, Mapping) for part in value):
        if isinstance(value[-1], Mapping) and "role" in value[-1]:
            return text_of(value[-1].get("content"), role)
        texts = [part.get("text") if isinstance(part, Mapping) else part for part in value]
        return ("" if any(isinstance(part, str) for part in value) else "\n").join(
            t for t in texts if isinstance(t, str)
        )
    raise InputError(f"the {role} must be text, not {value!r:.60}")


def is_list(value: Any) -> bool:
    return isinstance(value, list) or getattr(value, "ndim", 0) == 1  # pandas holds arrays
