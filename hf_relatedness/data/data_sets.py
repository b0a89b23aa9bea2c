"""Data sets of the `datasets` library: on the Hub, or saved to a folder."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.base.names import is_hub_name
from hf_relatedness.data.containers import EXTENSIONS
from hf_relatedness.data.lines import extension

_BATCH_ROWS = 1_000


def is_data_set(path: Path) -> bool:
    """A mistyped file is not to be looked for on the Hub."""
    if path.exists():
        return (path / "state.json").exists() or (path / "dataset_dict.json").exists()
    is_file = extension(path) in {*EXTENSIONS, ".graphml"} or path.parent.exists()
    return is_hub_name(path.as_posix()) and not is_file


def load_data_set(path: Path, split: str) -> Any:
    import datasets

    try:
        loaded = datasets.load_from_disk(path) if path.exists() else datasets.load_dataset(path.as_posix(), split=split)
    except (OSError, RuntimeError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"cannot read {path}, as a file or as a data set: {first_line(error)}") from error
    return split_of(loaded, split)


def records_of(items: Any) -> Iterable[Any]:
    """The rows of a data set or a pandas table; anything else as it is."""
    if hasattr(items, "iloc"):
        return list(items.to_dict("records"))
    if not hasattr(items, "with_format"):
        return cast(Iterable[Any], items)
    is_table = getattr(items, "format", {}).get("type") not in (None, "custom")
    batches = (items.with_format(None) if is_table else items).iter(_BATCH_ROWS)  # many times faster than row by row
    return (dict(zip(batch, row, strict=True)) for batch in batches for row in zip(*batch.values(), strict=True))


def split_of(items: Any, split: str) -> Any:
    """Of a `DatasetDict`; anything else is one split."""
    if isinstance(items, Mapping) and split not in items:
        raise InputError(f"expected a list or a data set, or a {split!r} split among {list(items)!r:.80}")
    return items[split] if isinstance(items, Mapping) else items
