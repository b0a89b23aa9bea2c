"""A seq2seq as a Hub repository."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import HfApi

from hf_relatedness.hub import transfer
from hf_relatedness.hub.card import Card
from hf_relatedness.seq2seq.configuration_recurrent import PRESETS

_SNIPPET = """
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

model = AutoModelForSeq2SeqLM.from_pretrained(REPO, trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(REPO, trust_remote_code=True)
output = model.generate(**tokenizer([GREETING], return_tensors="pt"), max_new_tokens=20)
print(tokenizer.decode(output[0], skip_special_tokens=True))
"""
_USAGE = (
    "It loads with transformers alone{}. With `hf-relatedness`, it runs no remote code, and its replies are steered."
)


def require_room_for_tokenizer(repo_id: str, options: dict[str, Any]) -> None:
    """`options` are those of transformers' `push_to_hub`, which starts a branch that is new from the main one."""
    api, revision = HfApi(token=options.get("token")), options.get("revision")
    repo_id = api.create_repo(repo_id, private=options.get("private"), exist_ok=True).repo_id
    revision = revision if revision and api.revision_exists(repo_id, revision) else None
    with transfer.held_by(repo_id, api.token, revision) as (held, _):
        held.require_room_for_word_tokenizer(repo_id)


def push_model(
    model: Any,
    tokenizer: Any,
    repo_id: str,
    tags: list[str] | None = None,
    max_shard_size: Any = "50GB",
    **options: Any,
) -> str:
    config, language = model.config, getattr(tokenizer, "language", None)
    trained = config.trained or {}
    sizes = {name: getattr(config, name) for name in (*PRESETS["akama"], "num_hidden_layers")}
    card = Card(
        "A word-level recurrent encoder-decoder for small talk.",
        _SNIPPET.replace("GREETING", '"こんにちは。"' if language == "ja" else '"How are you?"'),
        _USAGE.format(", and for Japanese `pip install fugashi unidic-lite`" * (language == "ja")),
        data=trained.get("data"),
        settings=sizes | trained.get("settings", {}),
        scores=trained.get("scores", {}),
        metadata={"language": language, "library_name": "transformers"},
    )
    with TemporaryDirectory() as folder:
        model.save_pretrained(folder, max_shard_size=max_shard_size)
        if tokenizer is not None:
            tokenizer.save_pretrained(folder)
        files = transfer.files_in(Path(folder), ["*"])
        return transfer.upload(repo_id, files, replace(card, tags=tags or ()), ["model*.safetensors*"], **options)
