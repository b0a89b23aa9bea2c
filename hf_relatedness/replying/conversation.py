"""A chat that remembers what was said."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.replying.request import Request
from hf_relatedness.replying.responder import Responder
from hf_relatedness.text.chats import from_turns


class Conversation:
    """One user's chat. Many can share a `Responder`, which spares the latest few from being read again.

    `history` is role/content messages to go on from.
    """

    def __init__(self, responder: Responder, history: Sequence[Mapping[str, Any]] = ()) -> None:
        self.responder = responder
        so_far = from_turns([*history, {"role": "user", "content": ""}])
        if so_far.turns[-1]:
            raise InputError("the history must not end with the user's message; give that to `say`")
        self.turns = list(so_far.turns[:-1])  # the user's and the model's, alternating
        self._system = so_far.system
        self._name = object()

    def say(self, message: str, *, on_text: Callable[[str], object] | None = None, seed: int | None = None) -> str:
        """The reply to `message`, streamed to `on_text`. An interrupted reply leaves the conversation as it was."""
        request = Request(from_turns([*self.turns, message]).under(self._system), on_text=on_text)
        (reply,) = self.responder.answer([request], seed=seed, remember_as=self._name)
        self.turns += [message, reply.text]
        return reply.text
