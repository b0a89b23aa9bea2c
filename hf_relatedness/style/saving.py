"""A trained style as a folder."""

from pathlib import Path
from typing import Any

from hf_relatedness.models.saved_style import ADAPTER, SavedStyle, load_styled


def save_style(
    folder: Path, model: Any, tokenizer: Any, style: SavedStyle, merge: bool, trust_remote_code: bool
) -> None:
    """A whole model, and inside its folder the adapter, if there is one; without `merge`, the adapter alone."""
    is_adapter = hasattr(model, "peft_config")
    own = folder / ADAPTER if is_adapter and merge else folder
    if is_adapter:
        model.active_peft_config.base_model_name_or_path = style.base
        model.save_pretrained(own, save_embedding_layers=False)
        (own / "README.md").unlink()  # peft's empty form, which would replace the user's own
    else:
        model.save_pretrained(own)
    tokenizer.save_pretrained(own)
    style.save(own)
    if own != folder:
        model.to("meta")  # to make room for the base model, at the precision of its files
        merged, _ = load_styled(str(own), device="cpu", dtype="auto", trust_remote_code=trust_remote_code)
        merged.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        style.save(folder)
