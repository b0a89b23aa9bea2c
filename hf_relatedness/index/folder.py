"""An index on disk: `config.json` says what it is, and `index.safetensors` holds its arrays and words."""

import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.base.outputs import claimed, settle, staged
from hf_relatedness.text.words import SPLITTINGS

FORMAT = "hf-relatedness-index"
FORMAT_VERSION = 1
FILES = _CONFIG, _ARRAYS = "config.json", "index.safetensors"
_CHECKSUM = "crc32"  # in the metadata of the arrays, where there is one
_TEXT_PREFIX = "text."  # such an array is the UTF-8 of a JSON list of strings


@dataclass(frozen=True)
class StoredIndex:
    kind: str
    language: str
    settings: dict[str, Any] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    data: str | None = None  # the names of what it was built from

    def array(self, name: str, dtype: type, shape: tuple[int | None, ...]) -> NDArray[Any]:
        """The named array, checked against the shape that it must have; None stands for any length."""
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if array.dtype != dtype or not fits or not np.isfinite(array).all():
            raise ValueError(f"{name} does not fit the rest")
        return array


def require_free(directory: Path, overwrite: bool) -> None:
    """Refuse to write where that would destroy something other than an index that was asked to be replaced."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; an index is saved as a folder")
    settle(directory)
    if not (taken := [name for name in FILES if (directory / name).exists()]):
        return
    if _config(directory) is None:
        raise InputError(f"{directory} holds a file {taken[0]} that is not an index's; choose another folder")
    if not overwrite:
        raise InputError(f"{directory} already holds an index; use --overwrite (overwrite=True) to replace it")


def write(directory: Path, stored: StoredIndex, overwrite: bool) -> None:
    config = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "kind": stored.kind,
        "language": stored.language,
        "word_splitting": SPLITTINGS[stored.language],
        "settings": stored.settings,
        "data": stored.data,
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in stored.arrays.items()}
    for name, texts in stored.texts.items():
        arrays[_TEXT_PREFIX + name] = np.frombuffer(json.dumps(texts, ensure_ascii=False).encode(), dtype=np.uint8)
    with claimed(directory, reentrant=True), staged(directory) as draft:
        require_free(directory, overwrite)
        draft.mkdir()
        (draft / _ARRAYS).write_bytes(save(arrays, {_CHECKSUM: _checksum(config, arrays)}))
        (draft / _CONFIG).write_text(json.dumps(config, indent=2) + "\n", encoding="utf-8")


def read(directory: Path) -> StoredIndex:
    config = _config(directory)
    if config is None:
        raise InputError(f"{directory} is not an index: it has no {_CONFIG} of one; see `hf-relatedness index`")
    try:
        language = config["language"]
        if config["format_version"] != FORMAT_VERSION or config["word_splitting"] != SPLITTINGS.get(language):
            raise InputError(f"the index in {directory} is in a newer format; upgrade hf-relatedness")
        with safe_open(directory / _ARRAYS, "numpy") as file:
            arrays, stated = (
                {name: file.get_tensor(name) for name in file.offset_keys()},
                (file.metadata() or {}).get(_CHECKSUM),
            )
        if stated not in (None, _checksum(config, arrays)):
            raise ValueError("it is not as it was saved")
        names = [name for name in arrays if name.startswith(_TEXT_PREFIX)]
        texts = {name.removeprefix(_TEXT_PREFIX): _strings(arrays.pop(name)) for name in names}
        return StoredIndex(config["kind"], language, config["settings"], texts, arrays, config.get("data"))
    except InputError:
        raise
    except (OSError, SafetensorError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"the index in {directory} is damaged ({first_line(error)}); build it again") from error


def _checksum(config: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> str:
    """Without the encoder's name, which may be a folder that has moved."""
    settings = {name: value for name, value in dict(config["settings"]).items() if name != "encoder"}
    value = zlib.crc32(json.dumps([config["kind"], config["language"], settings], sort_keys=True).encode())
    for name in sorted(arrays):
        value = zlib.crc32(arrays[name].ravel().data, value)
    return f"{value:08x}"


def _config(directory: Path) -> dict[str, Any] | None:
    settle(directory)
    try:
        config = json.loads((directory / _CONFIG).read_bytes())
    except (FileNotFoundError, NotADirectoryError, RecursionError, ValueError):
        return None
    return config if isinstance(config, dict) and config.get("format") == FORMAT else None


def _strings(encoded: NDArray[Any]) -> list[str]:
    texts = json.loads(encoded.tobytes())
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise ValueError("its words are not text")
    return texts
