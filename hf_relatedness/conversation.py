"""A chat that remembers what was said."""

from collections.abc import Callable

from hf_relatedness.request import Request
from hf_relatedness.responder import Responder


class Conversation:
    """One user's chat. Many can share a `Responder`, which spares the latest few from being read again."""

    def __init__(self, responder: Responder) -> None:
        self.responder = responder
        self.turns: list[str] = []  # the user's and the model's, alternating
        self._name = object()

    def say(self, message: str, *, on_text: Callable[[str], object] | None = None, seed: int | None = None) -> str:
        """The reply to `message`, streamed to `on_text`. An interrupted reply leaves the conversation as it was."""
        request = Request([*self.turns, message], on_text=on_text)
        (reply,) = self.responder.answer([request], seed=seed, remember_as=self._name)
        self.turns += [message, reply.text]
        return reply.text
