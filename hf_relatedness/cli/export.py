"""`hf-relatedness export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import hf_relatedness
from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.cli import options


def export(
    what: Annotated[
        Literal["steering", "space", "gguf"],
        Argument(help="steering, for custom_generate; the playground as a Space; or a model for llama.cpp and Ollama."),
    ],
    output: Annotated[Path | None, Option(help="The folder to write.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export that is there.")] = False,
    model: options.Model = None,
    quantize: Annotated[
        str | None, Option(help="For gguf: f32, f16, bf16, q8_0, q4_k_m, q4_0, ...", show_default="q8_0")
    ] = None,
    system: options.System = None,
    style_strength: options.StyleStrength = 1.0,
    trust_remote_code: options.TrustRemoteCode = False,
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
    """Write steering, the playground or a GGUF model as a repository of its own."""
    flags = options.responder_flags(locals())
    for_gguf = {name: flags.pop(name) for name in ("system", "style_strength", "trust_remote_code")}
    where: dict[str, Any] = {"repo_id": push_to_hub, "private": not public, "overwrite": overwrite}
    if what != "gguf" and (quantize or system is not None or style_strength != 1 or trust_remote_code):
        raise InputError("--quantize, --system, --style-strength and --trust-remote-code are for `export gguf`")
    if what == "steering" and (flags.pop("model") or styles):
        raise InputError("exported steering serves any model, so it takes no --model or --style")
    if what == "gguf" and (styles or any(value for name, value in flags.items() if name != "model")):
        raise InputError("a GGUF file holds no steering, and its style is the --model; steer it with `chat` or `serve`")

    terminal.quiet_libraries()
    if what == "steering":
        url = hf_relatedness.export_steering(output, **where, **flags)
    elif what == "space":
        url = hf_relatedness.export_space(output, styles=styles, **where, **flags)
    else:
        url = hf_relatedness.export_gguf(output, model, quantize=quantize or "q8_0", **where, **for_gguf)
    terminal.note(" ".join([f"Saved {output}."] * bool(output) + [f"Pushed to {url}"] * bool(url)))
    if what == "gguf" and output:
        terminal.note(f"For Ollama: ollama create NAME -f {output / 'Modelfile'}")
