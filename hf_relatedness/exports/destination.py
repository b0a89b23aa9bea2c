"""Where an export goes: a folder, a repository or both."""

from collections.abc import Callable, Collection
from pathlib import Path

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import Name
from hf_relatedness.base.outputs import settle, write_folder
from hf_relatedness.hub import readme, transfer
from hf_relatedness.hub.card import Card
from hf_relatedness.hub.contents import STEERING_CODE, Contents, Files, Kind


def export_to(
    output: Name | None,
    repo_id: str | None,
    kind: Kind,
    files_at: Callable[[str], Files],
    card: Card,
    private: bool,
    overwrite: bool,
) -> str | None:
    """Both places are checked before either is changed. `files_at` is given the place's name. Returns the URL."""
    folder = None if output is None else Path(output).resolve()
    local = files_at(str(folder))
    require_room(folder, repo_id, kind, local.keys(), overwrite)
    if repo_id is not None:
        repo_id = transfer.prepare(repo_id, kind, private, changed=files_at(repo_id).keys())
    if folder:
        held = transfer.files_in(folder, [readme.NAME])
        if kind == "the playground":
            local = {**local, **readme.readme_files(card, folder.name, Contents.of(held).text(readme.NAME))}
        elif kind == "exported steering":  # a subfolder is replaced whole, and the user may have put a file there
            local = {**transfer.files_in(folder, [f"{Path(STEERING_CODE).parent}/**/*"]), **local}
        write_folder(folder, local)
    return repo_id and transfer.upload(repo_id, files_at(repo_id), card)


def require_destination(output: Name | None, repo_id: str | None) -> None:
    if output is None and repo_id is None:
        raise InputError("give a folder to write, or a repository to push to")


def require_room(output: Name | None, repo_id: str | None, kind: Kind, names: Collection[str], overwrite: bool) -> None:
    """In the folder, if there is one, for files of these `names`."""
    require_destination(output, repo_id)
    if output is None:
        return
    if (folder := Path(output).resolve()).exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    settle(folder)
    held = Contents.of(transfer.files_in(folder, ["**/*"]))
    held.require_room_for(kind, str(folder), names)
    if not overwrite and (taken := [name for name in names if name in held.names]):
        raise InputError(f"{folder / taken[0]} exists; use --overwrite (overwrite=True) to replace it")
