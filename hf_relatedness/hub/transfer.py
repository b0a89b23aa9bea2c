"""Files to and from a repository."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from hf_relatedness.errors import InputError, first_line
from hf_relatedness.hub.card import Card
from hf_relatedness.names import Name, is_hub_name

Files = Mapping[str, Path | bytes]  # by their path in the repository


def create(repo_id: str, private: bool = True, token: str | bool | None = None, is_space: bool = False) -> str:
    """The repository's full name. One that exists keeps its visibility."""
    from huggingface_hub import HfApi

    kind: dict[str, Any] = {"repo_type": "space", "space_sdk": "gradio"} if is_space else {}
    with _pushing(repo_id):
        return str(HfApi(token=token).create_repo(repo_id, private=private, exist_ok=True, **kind).repo_id)


def upload(
    repo_id: str,
    files: Files,
    card: Card,
    replaces: Sequence[str] = (),
    *,
    about: str = "",
    private: bool = True,
    token: str | bool | None = None,
    is_space: bool = False,
    commit_message: str | None = None,
    **commit: Any,
) -> str:
    """One commit, which also removes the files that match `replaces` and are not sent. Returns the repository's URL."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    repo_id, api = create(repo_id, private is not False, token, is_space), HfApi(token=token)
    files, kind = {**files, "README.md": card.text(repo_id, about).encode()}, "space" if is_space else None
    with _pushing(repo_id):
        held = api.model_info(repo_id, revision=commit.get("revision")).siblings if replaces else None
        stale = {file.rfilename for file in held or ()} - files.keys()
        operations: list[Any] = [CommitOperationDelete(name) for name in stale if _matches(name, replaces)]
        operations += [CommitOperationAdd(name, content) for name, content in files.items()]
        message = commit_message or "Upload with hf-relatedness"
        api.create_commit(repo_id, operations, commit_message=message, repo_type=kind, **commit)
    return f"{api.endpoint}/{'spaces/' * is_space}{repo_id}"


def files_in(folder: Path, patterns: Sequence[str]) -> dict[str, Path | bytes]:
    """Only what is named is sent: a folder may also hold checkpoints, and notes or data of the user's."""
    found = (file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file())
    return {file.relative_to(folder).as_posix(): file for file in found}


def locate(name: Name, what: str, files: Sequence[str], revision: str | None = None) -> Path:
    """The path itself, or a folder with these files of a Hub repository."""
    if Path(name).exists():
        return Path(name)
    if not is_hub_name(name) or str(name).endswith(".json"):
        raise InputError(f"no such {what}: {name}")
    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(str(name), files[0], revision=revision)).parent
        for file in files[1:]:
            hf_hub_download(str(name), file, revision=folder.name)  # of the same commit
    except (OSError, ValueError) as error:
        raise InputError(f"no such {what}, here or on the Hub: {name} ({first_line(error)})") from error
    return folder


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) and name.count("/") == pattern.count("/") for pattern in patterns)


@contextmanager
def _pushing(repo_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's errors come from whichever HTTP library its version uses
        status = getattr(getattr(error, "response", None), "status_code", None)
        advice = "; log in with `hf auth login`, with a token that may write" * (status in (401, 403))
        raise InputError(f"cannot push to {repo_id}: {first_line(error)}{advice}") from error
