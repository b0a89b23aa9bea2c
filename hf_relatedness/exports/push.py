"""Any folder that a command wrote, onto the Hub."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import Name
from hf_relatedness.base.versioned import read_object
from hf_relatedness.index import folder as index_folder
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.replying.settings import Settings, beside, settings_file


def push_to_hub(path: Name, repo_id: str, *, model: str | None = None, index: str | None = None, **options: Any) -> str:
    """Upload an index, a seq2seq, a style or settings with a card, and return the repository's URL.

    Args:
        model, index: the Hub names of what a style or settings were made with, if those were local folders.
        private: whether a new repository is; true by default, since what is made from data tells of that data.
        about: Markdown of your own for the card, such as a licence or example replies.
        token, revision, commit_message, create_pr: as in `huggingface_hub`.
    """
    path = Path(path)
    config = read_object(path / "config.json") if path.is_dir() else {}
    if (path / "custom_generate").is_dir():  # it may hold an index, which it names by its place
        raise InputError(f"{path} is exported steering; export it again with --push-to-hub (repo_id=)")
    if (path / "style.json").is_file():
        from hf_relatedness.style.upload import push_style

        return push_style(path, repo_id, model, **options)
    if config.get("format") == index_folder.FORMAT:
        return RelatednessIndex.from_pretrained(path).push_to_hub(repo_id, **options)
    if config.get("model_type") == SEQ2SEQ_TYPE:
        from hf_relatedness.models.loading import load_generator

        seq2seq, tokenizer = load_generator(path, "cpu", "auto")
        return str(seq2seq.push_to_hub(repo_id, tokenizer=tokenizer, **options))
    if not (file := settings_file(path)).is_file():
        raise InputError(f"{path} holds no index, seq2seq, style or settings")
    settings, tuning = Settings.load(file), read_object(beside(file, "trials.json"))
    report = tuning.get("held-out") or tuning.get("searched") or {}
    scores = {system: {n: s for n, s in own.items() if isinstance(s, int | float)} for system, own in report.items()}
    settings = replace(settings, model=model or settings.model, index=index or settings.index)
    return settings.push_to_hub(repo_id, data=tuning.get("data"), scores=scores, **options)
