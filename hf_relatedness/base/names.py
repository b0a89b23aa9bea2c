"""How models, indexes and data are named: by a path, or by a Hub repository."""

import os
import re
from pathlib import Path

Name = str | os.PathLike[str]

NOT_SHARED = "(not shared)"  # stands for a local folder, whose path is the user's own business

_HUB_NAME = re.compile(r"\w[\w.\-]*/\w[\w.\-]*")


def is_hub_name(name: object) -> bool:
    return isinstance(name, str) and bool(_HUB_NAME.fullmatch(name))


def is_local(name: str) -> bool:
    return Path(name).exists() or Path(name).is_absolute() or name.startswith(".")


def shareable(name: str) -> str:
    """For a stored reference that others will follow."""
    return NOT_SHARED if is_local(name) else name


def shown(name: Name) -> str:
    """For others to read: a Hub name, or a file's or folder's without the way to it."""
    return Path(name).resolve().name if is_local(os.fspath(name)) else Path(name).as_posix()
