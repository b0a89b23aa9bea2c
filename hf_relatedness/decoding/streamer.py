"""A reply, handed to a function piece by piece as `generate()` writes it."""

from collections.abc import Callable
from typing import Any

from transformers import TextStreamer


class ReplyStreamer(TextStreamer):
    """Hands on whole words, without the space around the reply."""

    def __init__(self, tokenizer: Any, on_text: Callable[[str], object]) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self._on_text = on_text
        self._held_space: str | None = None  # None until the first word

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        text = text.lstrip() if self._held_space is None else self._held_space + text
        if words := text.rstrip():
            self._on_text(words)
        if text:
            self._held_space = text[len(words) :]
