"""A reply's tokens as pieces of text, each as soon as it is final."""

from collections.abc import Callable
from typing import Any

import numpy as np
from transformers import TextStreamer

from hf_relatedness.tokens.reasoning import Reasoning


class ReplyStreamer(TextStreamer):
    """It leaves out the thinking before the reply, and the space around it."""

    def __init__(self, tokenizer: Any, reasoning: Reasoning, on_text: Callable[[str], object]) -> None:
        super().__init__(tokenizer, skip_special_tokens=True)
        self._on_text = on_text
        self._held_space: str | None = None  # None until the first word
        self._reasoning = reasoning
        self._passed = 0  # tokens; none until the reply proper has begun

    def follow(self, tokens: list[int], is_last: bool = False) -> None:
        """`tokens` are all that the model has written."""
        new = tokens[self._passed :] if self._passed else self._reasoning.reply_in(tokens)
        if new and (self._passed or is_last or not self._reasoning.could_open(new)):
            self.put(np.array(new))  # type: ignore[no-untyped-call]
            self._passed = len(tokens)
            self._show_a_finished_sentence()
        if is_last:
            self.end()  # type: ignore[no-untyped-call]

    def _show_a_finished_sentence(self) -> None:
        """The base class holds a word back until the next begins, and that may be a while in being chosen."""
        text = str(self.tokenizer.decode(self.token_cache, skip_special_tokens=True))
        if text.endswith((".", "!", "?")):
            self.on_finalized_text(text[self.print_len :])
            self.print_len = len(text)

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        text = text.lstrip() if self._held_space is None else self._held_space + text
        if words := text.rstrip():
            self._on_text(words)
        if text:
            self._held_space = text[len(words) :]
