"""Data sets of the `datasets` library: on the Hub, or saved to a folder."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hf_relatedness.data.containers import EXTENSIONS
from hf_relatedness.data.lines import extension
from hf_relatedness.errors import InputError, first_line

_HUB_NAME = re.compile(r"\w[\w.\-]*/\w[\w.\-]*")


def is_data_set(path: Path) -> bool:
    """A mistyped file is not to be looked for on the Hub."""
    if path.exists():
        return (path / "state.json").exists() or (path / "dataset_dict.json").exists()
    is_file = extension(path) in {*EXTENSIONS, ".graphml"} or path.parent.exists()
    return bool(_HUB_NAME.fullmatch(path.as_posix())) and not is_file


def load_data_set(path: Path, split: str) -> Any:
    import datasets

    try:
        loaded = datasets.load_from_disk(path) if path.exists() else datasets.load_dataset(path.as_posix(), split=split)
    except (OSError, RuntimeError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"cannot read {path}, as a file or as a data set: {first_line(error)}") from error
    return split_of(loaded, split)


def split_of(items: Any, split: str) -> Any:
    """Of a `DatasetDict`; anything else is one split."""
    if isinstance(items, Mapping) and split not in items:
        raise InputError(f"expected a list or a data set, or a {split!r} split among {list(items)!r:.80}")
    return items[split] if isinstance(items, Mapping) else items
