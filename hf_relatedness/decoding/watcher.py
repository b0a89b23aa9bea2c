"""Follows each row of a run for whoever asked for it: streams its text, and ends it by its own limit or on demand."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from transformers import StoppingCriteria, TextStreamer

from hf_relatedness.reasoning import Reasoning
from hf_relatedness.request import Request


class RowWatcher(StoppingCriteria):
    """For one row a request. `on_end` gets a row's number and its tokens."""

    def __init__(
        self,
        requests: Sequence[Request],
        tokenizer: Any,
        reasoning: Reasoning,
        ends: Collection[int],
        longest: int,
        on_end: Callable[[int, list[int]], object],
    ) -> None:
        self._requests = requests
        self._ends = ends
        self._limits = [min(longest, request.max_new_tokens or longest) for request in requests]
        self._on_end = on_end
        self._streamers: list[Any] = [
            request.on_text and _ReplyStreamer(tokenizer, reasoning, request.on_text) for request in requests
        ]
        self._open: dict[int, list[int]] = {row: [] for row in range(len(requests))}

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        latest = input_ids[:, -1].tolist()
        for row, tokens in list(self._open.items()):
            tokens.append(latest[row])
            if streamer := self._streamers[row]:
                streamer.follow(tokens)
            if latest[row] in self._ends or len(tokens) >= self._limits[row] or self._requests[row].stopped.is_set():
                self._end(row)
        return torch.tensor([row not in self._open for row in range(len(input_ids))], device=input_ids.device)

    def end_all(self) -> None:
        """Something else may have ended the run."""
        for row in list(self._open):
            self._end(row)

    def _end(self, row: int) -> None:
        if streamer := self._streamers[row]:
            streamer.follow(self._open[row], is_last=True)
            streamer.end()
        self._on_end(row, self._open.pop(row))


class UntilAllStop(StoppingCriteria):
    """For a search in which rows change places, and which can only be given up as a whole."""

    def __init__(self, requests: Sequence[Request]) -> None:
        self._requests = requests

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        is_over = all(request.stopped.is_set() for request in self._requests)
        return torch.full((len(input_ids),), is_over, device=input_ids.device)


class _ReplyStreamer(TextStreamer):
    """Hands on the text as it becomes final, without the thinking before the reply or the space around it."""

    def __init__(self, tokenizer: Any, reasoning: Reasoning, on_text: Callable[[str], object]) -> None:
        super().__init__(tokenizer, skip_special_tokens=True)
        self._on_text = on_text
        self._held_space: str | None = None  # None until the first word
        self._reasoning = reasoning
        self._passed = 0  # tokens; none until the reply proper has begun

    def follow(self, tokens: list[int], is_last: bool = False) -> None:
        """`tokens` are all that the row has."""
        new = tokens[self._passed :] if self._passed else self._reasoning.reply_in(tokens)
        if new and (self._passed or is_last or not self._reasoning.could_open(new)):
            self.put(torch.tensor(new))  # type: ignore[no-untyped-call]
            self._passed = len(tokens)

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        text = text.lstrip() if self._held_space is None else self._held_space + text
        if words := text.rstrip():
            self._on_text(words)
        if text:
            self._held_space = text[len(words) :]
