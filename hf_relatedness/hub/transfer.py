"""Files to and from a repository."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.base.names import Name, is_hub_name
from hf_relatedness.hub import contents, readme
from hf_relatedness.hub.card import Card
from hf_relatedness.hub.contents import Contents, Kind

Files = contents.Files


def prepare(repo_id: str, kind: Kind, private: bool = True, changed: Collection[str] = ()) -> str:
    """Before long work: make the repository, and refuse one that holds something else. Returns its full name."""
    repo_id = _create(repo_id, kind, private, None)
    with held_by(repo_id, repo_type=_repo_type(kind)) as (held, _):
        held.require_room_for(kind, repo_id, changed)
    return repo_id


def upload(
    repo_id: str,
    files: Files,
    card: Card,
    replaces: Sequence[str] = (),
    *,
    about: str = "",
    private: bool = True,
    token: str | bool | None = None,
    commit_message: str | None = None,
    **commit: Any,
) -> str:
    """One commit, which also removes the files that match `replaces` and are not sent. Returns the repository's URL."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    (kind,) = Contents.of(files).kinds()
    repo_id, api = _create(repo_id, kind, private is not False, token), HfApi(token=token)
    repo_type = _repo_type(kind)
    with held_by(repo_id, token, commit.get("revision"), repo_type) as (held, head):
        stale = [name for name in held.names if name not in files and _matches(name, replaces)]
        held.require_room_for(kind, repo_id, [*files, *stale])
        files = {**files, **readme.readme_files(card, repo_id, held.text(readme.NAME), about)}
        operations: list[Any] = [CommitOperationDelete(name) for name in stale]
        operations += [CommitOperationAdd(name, content) for name, content in files.items()]
        message = commit_message or "Upload with hf-relatedness"
        commit = {"parent_commit": head} | commit  # the Hub refuses it if the files have changed since the check
        api.create_commit(repo_id, operations, commit_message=message, repo_type=repo_type, **commit)
    return f"{api.endpoint}/{'spaces/' * (repo_type == 'space')}{repo_id}"


@contextmanager
def held_by(
    repo_id: str, token: str | bool | None = None, revision: str | None = None, repo_type: str | None = None
) -> Iterator[tuple[Contents, str | None]]:
    """The files of a repository that is to be pushed to, each fetched when it is read, and their commit."""
    from huggingface_hub import HfApi

    api = HfApi(token=token)
    with _pushing(repo_id), TemporaryDirectory() as cache:
        info = api.repo_info(repo_id, revision=revision, repo_type=repo_type)
        fetch = partial(api.hf_hub_download, repo_id, revision=info.sha, repo_type=repo_type, cache_dir=cache)
        names = {file.rfilename for file in getattr(info, "siblings", None) or ()}
        yield Contents(names, lambda name: Path(fetch(name)).read_bytes()), info.sha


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


def _create(repo_id: str, kind: Kind, private: bool, token: str | bool | None) -> str:
    """The repository's full name. One that exists keeps its visibility."""
    from huggingface_hub import HfApi

    space: dict[str, Any] = {"repo_type": "space", "space_sdk": "gradio"} if _repo_type(kind) else {}
    with _pushing(repo_id):
        return str(HfApi(token=token).create_repo(repo_id, private=private, exist_ok=True, **space).repo_id)


def _repo_type(kind: Kind) -> str | None:
    return "space" if kind == "the playground" else None


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) and name.count("/") == pattern.count("/") for pattern in patterns)


@contextmanager
def _pushing(repo_id: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the client's errors come from whichever HTTP library its version uses
        status = getattr(getattr(error, "response", None), "status_code", None)
        advice = "; log in with `hf auth login`, with a token that may write" * (status in (401, 403))
        raise InputError(f"cannot push to {repo_id}: {first_line(error)}{advice}") from error
