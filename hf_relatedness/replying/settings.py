"""The file in which `tune` saves how to reply, and from which a `Responder` loads it."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from hf_relatedness.base.defaults import DEFAULT_INDEX, SMALL_MODEL
from hf_relatedness.base.errors import InputError, require_at_least
from hf_relatedness.base.forms import Form, require_form
from hf_relatedness.base.names import NOT_SHARED, Name, shareable
from hf_relatedness.base.outputs import has_content, staged
from hf_relatedness.base.versioned import read_object, read_versioned, versioned
from hf_relatedness.decoding.strategies import COUNTS, Strategy
from hf_relatedness.hub import transfer
from hf_relatedness.hub.card import Card

FORMAT = "hf-relatedness-settings"
FORMAT_VERSION = 2
FILE_NAME = "settings.json"

_NUMBER = (int, float)
# A file may set no other argument of `generate()`, since some of those fetch and run code.
GENERATION_TYPES: dict[str, tuple[type, ...]] = {
    "do_sample": (bool,),
    "temperature": _NUMBER,
    "top_k": (int,),
    "top_p": _NUMBER,
    "num_beams": (int,),
    "length_penalty": _NUMBER,
    "early_stopping": (bool, str),
}
_NAMES = ("model", "index", "backward_model")
_SNIPPET = """
from hf_relatedness import Responder

responder = Responder.from_pretrained(settings=REPO{others})
print(responder.reply(["My laptop died again."]))
"""


@dataclass(frozen=True)
class Settings:
    """None stands for the default."""

    model: str | None = None
    index: str | list[str] | None = None
    backward_model: str | None = None
    system: str | None = None
    form: Form = "default"
    alpha: float | None = None
    strategy: Strategy = field(default_factory=Strategy)

    def __post_init__(self) -> None:
        require_form(self.form)
        require_at_least("alpha", 0 if self.alpha is None else self.alpha, 0)
        indexes = self.index if isinstance(self.index, list) else [self.index]
        if not all(isinstance(own, str | None) for own in (self.model, *indexes, self.backward_model, self.system)):
            raise InputError("models, the index and the system prompt must be text")
        require_storable(self.strategy)

    def save(self, path: Name, *, overwrite: bool = False) -> None:
        """Folders and files are named from where the file is, so that they can all be moved together.

        Earlier settings are replaced; any other file only with `overwrite`.
        """
        path, content = settings_file(Path(path)), asdict(self)
        if has_content(path) and not (overwrite or holds_settings(path)):
            raise InputError(f"{path} exists, and holds no settings; use overwrite=True to replace it")

        def from_there(name: str) -> str:
            way = os.path.relpath(Path(name).resolve(), path.resolve().parent)
            return f"./{Path(way).as_posix()}" if name != DEFAULT_INDEX and Path(name).exists() else name

        with staged(path) as draft:
            draft.write_bytes(versioned(FORMAT, FORMAT_VERSION, _renamed(content, from_there)))

    def push_to_hub(
        self,
        repo_id: str,
        *,
        data: str | None = None,
        scores: Mapping[str, Mapping[str, float]] | None = None,
        **options: Any,
    ) -> str:
        """Upload them with a card, and return their URL. `options` are those of `hf_relatedness.push_to_hub`.

        A model or an index that is a local folder is neither sent nor named, so whoever loads them must give it.
        """
        if lacking := _not_shared(content := _renamed(asdict(self), shareable)):
            warnings.warn(f"the settings' {' and '.join(lacking)} stay local; their users must give them", stacklevel=2)
        card = Card(
            "Tuned settings for steering a chat model toward the subject of a message.",
            _SNIPPET.format(others="".join(f', {name}="your-{name}"' for name in lacking)),
            data=data,
            settings={name: value for name, value in content.items() if name != "strategy"} | asdict(self.strategy),
            scores=scores or {},
            tags=["steering-settings"],
        )
        return transfer.upload(repo_id, {FILE_NAME: versioned(FORMAT, FORMAT_VERSION, content)}, card, **options)

    @classmethod
    def from_pretrained(cls, name: Name, *, revision: str | None = None) -> Self:
        """From a file, a folder or a Hub repository."""
        return cls.load(transfer.locate(name, "settings file", [FILE_NAME], revision))

    @classmethod
    def load(cls, path: Name) -> Self:
        path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
        if not path.is_file():
            raise InputError(f"no such settings file: {path}; see `hf-relatedness tune`")

        def from_here(name: str) -> str:
            return os.path.normpath(path.resolve().parent / name) if name.startswith("./") else name

        try:
            content = _renamed(read_versioned(path, FORMAT, FORMAT_VERSION, "tune"), from_here)
            if read_object(path)["format_version"] == 1:  # they were tuned on what was then the default
                content["model"] = content.get("model") or SMALL_MODEL
            return cls(strategy=Strategy(**content.pop("strategy", {})), **content)
        except (AttributeError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"cannot use the settings in {path}: {error}") from error

    def under(self, given: dict[str, Any]) -> dict[str, Any]:
        """The settings as keywords, with those that are `given` in their place."""
        own = {name: value for name, value in vars(self).items() if value is not None}
        if "strength" in given or given.get("form", self.form) != self.form:  # alpha means another thing in each form
            own.pop("alpha", None)
        if lacking := _not_shared(own | given):
            raise InputError(f"the settings' {lacking[0]} was not shared; give it as --{lacking[0].replace('_', '-')}")
        return own | given


def _renamed(content: dict[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    def renamed(own: Any) -> Any:
        return list(map(renamed, own)) if isinstance(own, list) else rename(own) if isinstance(own, str) else own

    return content | {name: renamed(content[name]) for name in _NAMES if name in content}


def _not_shared(content: dict[str, Any]) -> list[str]:
    return [name for name in _NAMES if NOT_SHARED in (own if isinstance(own := content.get(name), list) else [own])]


def settings_file(path: Path) -> Path:
    """`path` is the file if it is named so, and else its folder."""
    return path if path.suffix.lower() == ".json" else path / FILE_NAME


def holds_settings(path: Path) -> bool:
    return read_object(path).get("format") == FORMAT


def beside(path: Path, name: str) -> Path:
    """Where another of `tune`'s files lies, for the settings in `path`."""
    return path.with_name(name if path.name == FILE_NAME else f"{path.stem}.{name}")


def require_storable(strategy: Strategy) -> None:
    for name, value in strategy.generation.items():
        if type(value) not in GENERATION_TYPES.get(name, ()):
            raise InputError(f"settings cannot hold {name}={value!r:.40}, only {', '.join(GENERATION_TYPES)}")
    if not all(type(count) is int for count in (getattr(strategy, name) for name in COUNTS)):
        raise InputError(f"{', '.join(COUNTS)} must be whole numbers")
