"""The tags between which a reasoning model thinks, and its reply without the thinking."""

from bisect import bisect_left
from typing import Any, NamedTuple


class Tags(NamedTuple):
    opening: str
    closing: str


_THINK = Tags("<think>", "</think>")
_HARMONY = Tags("<|channel|>", "final<|message|>")  # gpt-oss: every channel but the final one is thinking
_GEMMA = Tags("<|channel>", "<channel|>")
_MISTRAL = Tags("[THINK]", "[/THINK]")


class Reasoning:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = set(map(str, tokenizer.added_tokens_decoder.values()))
        self.tags = next((tags for tags in (_HARMONY, _GEMMA, _MISTRAL) if tags.opening in added), _THINK)

    def skipped_in(self, prompt: str) -> str:
        """The prompt, made to lead straight to the reply where its template has no switch for that."""
        if self.tags is _HARMONY and prompt.endswith("<|start|>assistant"):
            return prompt + "".join(self.tags)
        return f"{prompt}\n{self.tags.closing}\n\n" if prompt.rstrip().endswith(self.tags.opening) else prompt

    def reply_in(self, tokens: list[int]) -> list[int]:
        """What follows the thinking; nothing, if that has not ended."""
        if closed := self._raw(tokens).count(self.tags.closing):
            lengths = range(len(tokens) + 1)
            tokens = tokens[
                bisect_left(lengths, closed, key=lambda n: self._raw(tokens[:n]).count(self.tags.closing)) :
            ]
        return [] if self._raw(tokens).startswith(self.tags.opening) else tokens

    def could_open(self, tokens: list[int]) -> bool:
        """Whether they may yet turn out to begin the thinking."""
        return self.tags.opening.startswith(self._raw(tokens))

    def _raw(self, tokens: list[int]) -> str:
        """With the tags, which may be special tokens, and without the spaces that a tokenizer may put into them."""
        return "".join(self._tokenizer.decode(tokens, skip_special_tokens=False).split())
