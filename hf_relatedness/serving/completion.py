"""A job's reply in the shapes of OpenAI's chat completions."""

import json
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

from hf_relatedness.replying.request import Reply
from hf_relatedness.serving.batcher import Job


class Completion:
    def __init__(self, job: Job, model: str, stops: Sequence[str]) -> None:
        self._job = job
        self._stops = stops
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._reply = Reply("", 0, 0, False)

    async def pieces(self) -> AsyncIterator[str]:
        """The text up to a stop. An end that may turn out to begin one is held back."""
        text, sent = "", 0
        async for event in self._job.events():
            if isinstance(event, Reply):
                self._reply, ready = event, self._before_stop(text)
            elif (ready := self._before_stop(text := text + event)) != text:
                self._job.request.stopped.set()
            else:
                begun = (size for stop in self._stops for size in range(len(stop)) if text.endswith(stop[:size]))
                ready = text[: len(text) - max(begun, default=0)]
            if len(ready) > sent:
                yield ready[sent:]
                sent = len(ready)

    async def whole(self) -> dict[str, Any]:
        async for _ in self.pieces():
            pass
        message = {"role": "assistant", "content": self._before_stop(self._reply.text)}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self._finish_reason}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage}

    async def stream(self, first: str, rest: AsyncIterator[str], with_usage: bool) -> AsyncIterator[str]:
        """Server-sent events, for `pieces` of which the first has been taken."""
        yield self._chunk({"role": "assistant", "content": first})
        try:
            async for piece in rest:
                yield self._chunk({"content": piece})
        except Exception:  # the status has been sent; the batcher has logged the cause
            yield _event(error_body("the reply could not be finished", "server_error"))
            return
        yield self._chunk({}, self._finish_reason)
        if with_usage:
            yield _event(self._head | {"object": "chat.completion.chunk", "choices": [], "usage": self._usage})
        yield "data: [DONE]\n\n"

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return _event(self._head | {"object": "chat.completion.chunk", "choices": [choice]})

    def _before_stop(self, text: str) -> str:
        return text[: min((text.index(stop) for stop in self._stops if stop in text), default=None)]

    @property
    def _finish_reason(self) -> str:
        return "stop" if self._reply.is_whole or self._before_stop(self._reply.text) != self._reply.text else "length"

    @property
    def _usage(self) -> dict[str, int]:
        read, written = self._reply.prompt_tokens, self._reply.tokens
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def error_body(message: str, code: str) -> dict[str, Any]:
    kind = "server_error" if code == "server_error" else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _event(content: dict[str, Any]) -> str:
    return f"data: {json.dumps(content)}\n\n"
