"""Where an export goes: a folder, a repository or both."""

from collections.abc import Callable
from pathlib import Path

from hf_relatedness.errors import InputError
from hf_relatedness.hub import readme, transfer
from hf_relatedness.hub.card import Card
from hf_relatedness.hub.contents import STEERING_CODE, Contents, Files, Kind
from hf_relatedness.names import Name
from hf_relatedness.outputs import settle, write_folder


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
    local = _for_folder(folder, kind, files_at(str(folder)), card, overwrite) if folder else {}
    if repo_id is not None:
        repo_id = transfer.prepare(repo_id, kind, private, changed=files_at(repo_id).keys())
    if folder:
        write_folder(folder, local)
    return repo_id and transfer.upload(repo_id, files_at(repo_id), card)


def _for_folder(folder: Path, kind: Kind, files: Files, card: Card, overwrite: bool) -> Files:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    settle(folder)
    held = Contents.of(transfer.files_in(folder, ["**/*"]))
    held.require_room_for(kind, str(folder), files.keys())
    if not overwrite and (taken := [name for name in files if name in held.names]):
        raise InputError(f"{folder / taken[0]} exists; use --overwrite (overwrite=True) to replace it")
    if kind == "the playground":
        return {**files, **readme.readme_files(card, folder.name, held.text(readme.NAME))}
    # A subfolder is replaced whole, and the user may have put a requirements.txt there.
    return {**transfer.files_in(folder, [f"{Path(STEERING_CODE).parent}/**/*"]), **files}
