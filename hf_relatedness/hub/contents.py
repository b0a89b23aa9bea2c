"""What a repository or a folder holds, told by its files, so that only a newer one of its kind replaces it."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE
from hf_relatedness.base.errors import InputError

Files = Mapping[str, Path | bytes]  # by their path in the repository
Kind = Literal[
    "an index",
    "a seq2seq",
    "a style",
    "settings",
    "exported steering",
    "the playground",
    "a GGUF model",
    "another model",
]

STEERING_CODE = "custom_generate/generate.py"
MODELFILE, MODELFILE_MARK = "Modelfile", "# Written by hf-relatedness. To use it: ollama create NAME"

_CONFIG = "config.json"
# Whose config.json each of these may hold as a part of itself.
_PARTS: dict[Kind, set[Kind]] = {"a style": {"a seq2seq", "another model"}, "exported steering": {"an index"}}
_IN_ANY_REPOSITORY = re.compile(r"\..*|(?:readme|licen[cs]e|notice)(?:\.\w+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Contents:
    names: Collection[str]
    read: Callable[[str], bytes]

    @classmethod
    def of(cls, files: Files) -> Self:
        return cls(files.keys(), lambda name: own if isinstance(own := files[name], bytes) else own.read_bytes())

    def text(self, name: str) -> str:
        """Empty if the file is absent."""
        return self.read(name).decode(errors="replace") if name in self.names else ""

    def kinds(self) -> set[Kind]:
        marks: dict[Kind, bool] = {
            "a style": self._field("style.json", "format") == "hf-relatedness-style",
            "settings": self._field("settings.json", "format") == "hf-relatedness-settings",
            "exported steering": "return steered_generate(model, STEERING" in self.text(STEERING_CODE),
            "a GGUF model": self.text(MODELFILE).startswith(MODELFILE_MARK),
            "the playground": "hf_relatedness/__init__.py" in self.names and "launch(" in self.text("app.py"),
        }
        kinds = {kind for kind, is_marked in marks.items() if is_marked}
        configured = self._configured()
        is_part = any(configured in _PARTS.get(kind, ()) for kind in kinds)
        return kinds if configured is None or is_part else kinds | {configured}

    def require_room_for(self, kind: Kind, place: str, changed: Collection[str] = ()) -> None:
        """Refuse, unless it is empty or holds that kind. `changed` are the files to be written or removed."""
        kinds, own = self.kinds(), sorted(name for name in self.names if not _IN_ANY_REPOSITORY.fullmatch(name))
        # Two kinds may lie side by side, and then the config is of only one of them.
        is_clash = _CONFIG in changed and self._configured() not in (None, kind, *_PARTS.get(kind, ()))
        if own and (kind not in kinds or is_clash):
            held = " and ".join(sorted(kinds - {kind})) or f"other files, such as {own[0]}"
            raise InputError(f"{place} holds {held}, and so cannot take {kind}; choose another, or empty it first")

    def require_room_for_word_tokenizer(self, place: str) -> None:
        """It may join any model that has no tokenizer yet."""
        has_one = any(name.startswith(("tokenizer", "vocab.", "spiece.")) for name in self.names)
        if self.kinds() - {"another model"}:
            self.require_room_for("a seq2seq", place)
        elif has_one and not self._has_word_tokenizer():
            raise InputError(f"{place} holds another tokenizer; choose another, or empty it first")

    def _configured(self) -> Kind | None:
        if _CONFIG not in self.names:
            return "a seq2seq" if self._has_word_tokenizer() else None  # its tokenizer was pushed first
        if self._field(_CONFIG, "format") == "hf-relatedness-index":
            return "an index"
        return "a seq2seq" if self._field(_CONFIG, "model_type") == SEQ2SEQ_TYPE else "another model"

    def _has_word_tokenizer(self) -> bool:
        return bool(self._field("tokenizer_config.json", "tokenizer_class") == "WordTokenizer")

    def _field(self, name: str, field: str) -> Any:
        text = self.text(name)
        with suppress(AttributeError, RecursionError, ValueError):
            return json.loads(text).get(field)
        return None
