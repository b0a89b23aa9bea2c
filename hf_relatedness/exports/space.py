"""The playground as a Gradio Space. The package is not on PyPI, so the Space holds a copy of it."""

from importlib import metadata
from pathlib import Path
from pprint import pformat
from typing import Any

from transformers.utils.hub import has_file

from hf_relatedness.base.defaults import DEFAULT_INDEX, SMALL_MODEL
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import Name, is_local
from hf_relatedness.decoding.planner import default_index
from hf_relatedness.decoding.strength import alpha_of
from hf_relatedness.exports.destination import export_to, require_destination
from hf_relatedness.hub import transfer
from hf_relatedness.hub.card import Card
from hf_relatedness.index.loading import listed, load_index
from hf_relatedness.models.loading import loading
from hf_relatedness.replying.settings import Settings

_PACKAGE = Path(__file__).parent.parent
_APP = """from hf_relatedness import Responder
from hf_relatedness.serving.playground import launch

launch(Responder.from_pretrained(**{options}), {styles})
"""
_GRADIO = "6.34.0"


def export_space(
    output: Name | None = None,
    *,
    repo_id: str | None = None,
    styles: list[str] | None = None,
    private: bool = True,
    overwrite: bool = False,
    **options: Any,
) -> str | None:
    """Write the folder `output`, or push to `repo_id` and return its URL. `options` are for `from_pretrained`."""
    require_destination(output, repo_id)
    options = {name: value for name, value in options.items() if value is not None}
    if styles and not options.keys() & {"model", "settings"}:
        options["model"] = SMALL_MODEL  # the default base of a style
    _require_startable(styles or [], options)
    own = transfer.files_in(_PACKAGE, ["**/*.py", "*.pyi", "**/*.txt", "**/*.css", "**/*.js", "**/*.safetensors"])
    needs = [line.partition(";")[0] for line in metadata.requires("hf-relatedness") or () if _is_needed(line)]
    files = {f"{_PACKAGE.name}/{name}": file for name, file in own.items()} | {
        "app.py": _APP.format(options=pformat(options), styles=pformat(styles or [])).encode(),
        "requirements.txt": "".join(f"{line}\n" for line in needs).encode(),
    }
    card = Card(
        "A chat model's plain and steered replies, side by side.",
        "import app  # the playground, on this machine",
        "In a clone, after `pip install gradio -r requirements.txt`:",
        settings=options,
        metadata={"title": "hf-relatedness", "sdk": "gradio", "sdk_version": _GRADIO, "python_version": "3.12"},
    )
    return export_to(output, repo_id, "the playground", lambda _: files, card, private, overwrite)


def _require_startable(styles: list[str], options: dict[str, Any]) -> None:
    """Refused now, and not when the Space starts; a mistyped path would also be published."""
    alpha_of(options.get("strength"), options.get("alpha"))
    for name in _names(styles, options, "settings"):
        if is_local(name):
            raise InputError(f"a Space loads from the Hub, and {name} is local; push it with `hf-relatedness push`")
    if "settings" in options:
        options = Settings.from_pretrained(options["settings"]).under(options)
    if options.get("form") == "paper":
        load_index(options.get("index"), "en", False, default_index).in_form("paper")
    for name in _names(styles, options):
        with loading("repository", name):
            if not (has_file(name, "config.json") or has_file(name, "style.json")):
                raise ValueError("the Hub has no model, style or index of that name")


def _names(styles: list[str], options: dict[str, Any], *more: str) -> list[str]:
    named = [*styles, *listed(options.get("index")), *map(options.get, ("model", *more))]
    return [str(name) for name in named if name and name != DEFAULT_INDEX]


def _is_needed(requirement: str) -> bool:
    return "extra ==" not in requirement or requirement.endswith(('extra == "ja"', "extra == 'ja'"))
