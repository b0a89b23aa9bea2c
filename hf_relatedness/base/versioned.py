"""Stored JSON files, which may name their format and its version."""

import json
from pathlib import Path
from typing import Any


def versioned(name: str, version: int, content: dict[str, Any]) -> bytes:
    return (
        f"{json.dumps({'format': name, 'format_version': version, **content}, indent=2, ensure_ascii=False)}\n".encode()
    )


def read_versioned(path: Path, name: str, version: int, command: str) -> dict[str, Any]:
    """The content without those two fields. Raises ValueError if it is not of that format, which `command` writes."""
    content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or content.pop("format", None) != name:
        raise ValueError(f"it is not a file that `hf-relatedness {command}` wrote")
    if content.pop("format_version", None) not in range(1, version + 1):
        raise ValueError("it is in a newer format; upgrade hf-relatedness")
    return content


def read_object(path: Path) -> dict[str, Any]:
    """Empty if the file is absent, cut short or no JSON object."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
