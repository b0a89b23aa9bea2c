"""What a command reads, which its output never replaces, under whatever name."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.outputs import is_stream
from hf_relatedness.data.lines import STANDARD_INPUT


def require_apart(source: Path | None, output: Path) -> None:
    """What is written into a folder of dialogue would be read as dialogue, or replace some."""
    if source is None or is_stream(output):
        return
    if _is_same(source, output):
        raise InputError(f"--output {output} is the input; choose another place")
    if source.is_dir():
        is_linked = output.is_file() and any(_is_same(file, output) for file in source.rglob("*"))
        if is_linked or output.resolve().is_relative_to(source.resolve()):
            raise InputError(f"--output {output} is inside the input folder; choose another place")


def require_not_loaded(flags: Mapping[str, Any], output: Path) -> None:
    if any(_is_same(file, output) for file in loaded_files(flags)):
        raise InputError(f"--output {output} is a file of the model, the index or the settings; choose another place")


def loaded_files(flags: Mapping[str, Any]) -> list[Path]:
    """Of the local model, index and settings that a responder's flags name."""
    names = [*(flags.get("index") or ()), *map(flags.get, ("model", "backward_model", "settings"))]
    named = [Path(name) for name in names if name]
    files = [file for path in named for file in (path, *path.glob("*")) if file.is_file()]
    return [file for file in files if file.suffix in (".json", ".safetensors", ".jinja", ".model", ".gguf")]


def _is_same(source: Path, output: Path) -> bool:
    with suppress(OSError, ValueError):  # either may be absent, and standard input may be no file
        read = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else source.stat()
        return os.path.samestat(read, output.stat())
    return False
