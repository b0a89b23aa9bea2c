"""The source of the model, saved beside it, so that it loads by `trust_remote_code` with transformers alone."""

import os
import re
from importlib import import_module
from pathlib import Path

_PACKAGE = "hf_relatedness"
_IMPORT = re.compile(rf"^from ({_PACKAGE}\.[\w.]+) import", re.MULTILINE)
_SUFFIX = "_recurrent"  # so that no file of the user's, such as an errors.py, is replaced


def save_source(module: str, folder: str | os.PathLike[str]) -> list[str]:
    """Write `module` and all of ours that it imports, side by side and with relative imports. Returns the files.

    A model that was loaded from such a copy needs none of this: transformers saves its code.
    """
    waiting, files = {module} if module.startswith(f"{_PACKAGE}.") else set(), {}
    while waiting:
        source = Path(str(import_module(name := waiting.pop()).__file__)).read_text(encoding="utf-8")
        files[name] = file = Path(folder) / f"{_flat_name(name)}.py"
        file.write_text(_IMPORT.sub(lambda found: f"from .{_flat_name(found[1])} import", source), encoding="utf-8")
        waiting |= set(_IMPORT.findall(source)) - files.keys()
    return list(map(str, files.values()))


def _flat_name(module: str) -> str:
    return module.rpartition(".")[2].removesuffix(_SUFFIX) + _SUFFIX
