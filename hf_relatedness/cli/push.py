"""`hf-relatedness push`, and `--push-to-hub` for the other commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.outputs import is_first_process
from hf_relatedness.cli import options
from hf_relatedness.hub import transfer
from hf_relatedness.hub.contents import Kind


def push(
    path: Annotated[Path, Argument(help="What `index`, `train`, `style` or `tune` saved.")],
    repo: Annotated[str, Argument(help="The repository, as in me/my-name.")],
    public: options.Public = False,
    model: Annotated[
        str | None, Option(help="The Hub name of a style's or settings' model, if that was local.")
    ] = None,
    index: Annotated[str | None, Option(help="The Hub name of settings' index, if that was local.")] = None,
    about: Annotated[str, Option(help="Markdown of your own for the card.")] = "",
) -> None:
    """Upload an index, a seq2seq, a style or settings to the Hub, with a card."""
    from hf_relatedness.exports.push import push_to_hub

    terminal.note(f"Pushed to {push_to_hub(path, repo, model=model, index=index, about=about, private=not public)}")


@contextmanager
def then_pushed(output: Path, kind: Kind, repo: str | None, public: bool) -> Iterator[None]:
    """The repository is made first, so that a bad name or token, or what it holds, shows before the work."""
    if repo is None or not is_first_process():
        yield
        return
    transfer.prepare(repo, kind, not public)
    yield
    try:
        push(output, repo, public)
    except InputError as error:
        raise InputError(f"{error}. It is saved; try again with: hf-relatedness push {output} {repo}") from error
