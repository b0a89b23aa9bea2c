"""`hf-relatedness export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from hf_relatedness import terminal
from hf_relatedness.cli import options
from hf_relatedness.errors import InputError


def export(
    what: Annotated[
        Literal["steering", "space"],
        Argument(help="steering, for model.generate(custom_generate=...); or the playground as a Space."),
    ],
    output: Annotated[Path | None, Option(help="The folder to write.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export that is there.")] = False,
    model: options.Model = None,
    styles: options.Styles = None,
    index: options.Index = None,
    strength: options.Strength = None,
    alpha: options.Alpha = None,
    topics: options.Topics = None,
    never: options.Never = None,
    allow_offensive: options.AllowOffensive = False,
    form: options.Form = None,
    settings: options.Settings = None,
    push_to_hub: options.PushToHub = None,
    public: options.Public = False,
) -> None:
    """Write steering or the playground as a repository of its own."""
    flags = options.responder_flags(locals())
    if what == "steering" and (flags.pop("model") or styles):
        raise InputError("exported steering serves any model, so it takes no --model or --style")
    from hf_relatedness.sharing.space import export_space
    from hf_relatedness.sharing.steering_repo import export_steering

    where: dict[str, Any] = {"repo_id": push_to_hub, "private": not public, "overwrite": overwrite}
    if what == "steering":
        url = export_steering(output, **where, **flags)
    else:
        url = export_space(output, styles=styles, **where, **flags)
    terminal.note(" ".join([f"Saved {output}."] * bool(output) + [f"Pushed to {url}"] * bool(url)))
