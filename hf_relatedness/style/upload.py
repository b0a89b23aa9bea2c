"""A style as a Hub repository."""

import json
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import NOT_SHARED, shareable
from hf_relatedness.base.outputs import staged
from hf_relatedness.base.versioned import read_object
from hf_relatedness.hub import transfer
from hf_relatedness.hub.card import Card
from hf_relatedness.models.saved_style import ADAPTER, FILE_NAME, SavedStyle
from hf_relatedness.tokens.prompts import OWN_LANGUAGE

_RECORD = "style-record.json"  # for the card: the name of the `data`, the `settings` and the `scores`
_OWN_FILES = (
    *(FILE_NAME, "config.json", "generation_config.json", "model*.safetensors", "model.safetensors.index.json"),
    *("adapter_config.json", "adapter_model.safetensors", "*_recurrent.py", "chat_template.jinja", "tokenizer.model"),
    *("tokenizer.json", "tokenizer_config.json", "added_tokens.json", "special_tokens_map.json", "spiece.model"),
)
_FILES = (_RECORD, *_OWN_FILES, *(f"{ADAPTER}/{pattern}" for pattern in _OWN_FILES))
_NAMING_THE_BASE = {FILE_NAME: "base", "adapter_config.json": "base_model_name_or_path"}
_SNIPPET = """
from hf_relatedness import Responder

responder = Responder.from_pretrained(REPO)  # or: hf-relatedness chat --model REPO
print(responder.reply([GREETING]))
"""


def save_record(folder: Path, record: dict[str, Any]) -> None:
    with staged(folder / _RECORD) as draft:
        draft.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def push_style(folder: Path, repo_id: str, base: str | None, **options: Any) -> str:
    """`base` is the Hub name of the model that it was trained on, if that was a local folder."""
    style, record = SavedStyle.load(folder), read_object(folder / _RECORD)
    base = shareable(base or style.base)
    if base == NOT_SHARED and not (folder / "config.json").is_file():
        raise InputError("the adapter's base is a local folder; push that, and give its Hub name as --model (model=)")
    files = transfer.files_in(folder, _FILES)
    for name in files:
        if Path(name).name in (*_NAMING_THE_BASE, "config.json", "tokenizer_config.json"):
            files[name] = _without_paths(folder / name, base)
    language = read_object(folder / "tokenizer_config.json").get(OWN_LANGUAGE)
    scores = dict(record.get("scores", {}))
    validation = {f"validation {name}": round(value, 2) for name, value in scores.pop("validation", {}).items()}
    card = Card(
        "A chat model in one speaker's style.",
        _SNIPPET.replace("GREETING", '"ケーキを焼きました。"' if language == "ja" else '"I baked a cake today."'),
        data=record.get("data"),
        settings={"base": base, "new words": len(style.words), **record.get("settings", {}), **validation},
        scores=scores,
        metadata={"language": language, "base_model": None if base == NOT_SHARED else base},
        tags=["style"],
    )
    return transfer.upload(repo_id, files, card, _FILES, **options)


def _without_paths(file: Path, base: str) -> bytes:
    """transformers and peft note where they loaded things from."""
    content = {
        name: value
        for name, value in read_object(file).items()
        if not (name.endswith(("name_or_path", "_file")) and isinstance(value, str))
    }
    named = {_NAMING_THE_BASE[file.name]: base} if file.name in _NAMING_THE_BASE else {}
    return json.dumps(content | named, indent=2, ensure_ascii=False).encode()
