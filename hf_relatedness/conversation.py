"""A chat that remembers what was said."""

from collections.abc import Callable

from hf_relatedness.responder import Responder


class Conversation:
    """One user's chat. Many can share a `Responder`."""

    def __init__(self, responder: Responder) -> None:
        self.responder = responder
        self.turns: list[str] = []  # the user's and the model's, alternating

    def say(self, message: str, *, on_text: Callable[[str], object] | None = None, seed: int | None = None) -> str:
        """The reply to `message`, streamed to `on_text`. An interrupted reply leaves the conversation as it was."""
        reply = self.responder.reply_to_turns([*self.turns, message], on_text=on_text, seed=seed)
        self.turns += [message, reply]
        return reply
