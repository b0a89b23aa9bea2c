"""One conversation's request for a reply, among others that are answered together."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from hf_relatedness.base.errors import require_at_least
from hf_relatedness.text.chats import Chat, History, from_turns


class Reply(NamedTuple):
    text: str
    prompt_tokens: int
    tokens: int
    is_whole: bool  # the model ended it, not a limit


@dataclass
class Request:
    """
    Args:
        turns: role/content messages, which may hold a system prompt of their own. Or texts, the user's and the
            model's in turn, which begin and end with the user's.
        plain: whether this reply is left unsteered.
        max_new_tokens: a lower limit than the responder's.
        on_text: gets the reply piece by piece as it is written, or whole if it is one of several candidates.
        on_reply: gets the reply as soon as it ends, which may be before the others do.
        stopped: set it, from any thread, to end the reply where it is.
    """

    turns: History | Chat
    plain: bool = False
    max_new_tokens: int | None = None
    on_text: Callable[[str], object] | None = None
    on_reply: Callable[[Reply], object] | None = None
    stopped: threading.Event = field(default_factory=threading.Event)
    chat: Chat = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.chat = from_turns(self.turns)
        if self.max_new_tokens is not None:
            require_at_least("max_new_tokens", self.max_new_tokens, 1)
