"""A conversation so far, from the ways in which callers give one."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from hf_relatedness.base.errors import InputError, require_texts

History = str | Sequence[str] | Sequence[Mapping[str, Any]]

_SYSTEM_ROLES = ("system", "developer")


class Chat(NamedTuple):
    turns: Sequence[str]  # the user's and the model's, alternating; they begin and end with the user's
    system: str | None = None

    @property
    def messages(self) -> list[str]:
        """The user's."""
        return list(self.turns[::2])

    def under(self, system: str | None) -> "Chat":
        """With that system prompt, unless it has its own."""
        return self if self.system is not None else self._replace(system=system)


def from_turns(history: History | Chat) -> Chat:
    """Role/content messages, or texts that are the user's and the model's in turn."""
    if isinstance(history, Chat):
        return history
    if isinstance(history, str) or not isinstance(history, Iterable):
        raise InputError('turns must be a list of texts, such as ["Hello."], or of role/content messages')
    if _has_roles(turns := list(history)):
        return _from_roles(turns)
    require_texts("turns", turns)
    if len(turns) % 2 == 0:
        raise InputError("turns must begin and end with the user's")
    return Chat(list(map(str, turns)))


def from_messages(history: History | Chat) -> Chat:
    """Role/content messages, or the user's alone: one text, or all so far."""
    if isinstance(history, Chat):
        return history
    if not isinstance(history, Iterable) or isinstance(history, Mapping):
        raise InputError('utterances must be a list of texts, such as ["Hello."], or of role/content messages')
    if _has_roles(messages := [history] if isinstance(history, str) else list(history)):
        return _from_roles(messages)
    require_texts("utterances", messages)
    return Chat([turn for message in messages or [""] for turn in ("", str(message))][1:])


def one_for_each_prompt(histories: History | Sequence[History | Chat]) -> list[Chat]:
    """A lone text, or a lone list of role/content messages, is a batch of one."""
    listed: list[Any] = [histories] if isinstance(histories, str) else list(histories)
    if not listed:
        raise InputError("got no utterances; give one for each prompt")
    return [from_messages(own) for own in ([listed] if _has_roles(listed) else listed)]


def _has_roles(messages: Sequence[object]) -> bool:
    return bool(messages) and all(isinstance(message, Mapping) for message in messages)


def _from_roles(messages: Sequence[Any]) -> Chat:
    """One speaker's messages in a row are one turn, and a greeting answers an empty message."""
    said = [(message.get("role"), _text_of(message)) for message in messages]
    if unknown := [role for role, _ in said if role not in (*_SYSTEM_ROLES, "user", "assistant")]:
        raise InputError(f"a message's role must be system, developer, user or assistant, not {unknown[0]!r:.40}")
    require_texts("messages", [text for _, text in said])
    system = [text for role, text in said if role in _SYSTEM_ROLES]
    spoken = [(role, text) for role, text in said if role not in _SYSTEM_ROLES]
    if not spoken or spoken[-1][0] != "user":
        raise InputError("the last message must be the user's")
    turns = ["\n\n".join(text for _, text in own) for _, own in groupby(spoken, lambda pair: pair[0])]
    return Chat([""] * (spoken[0][0] == "assistant") + turns, "\n\n".join(system) if system else None)


def _text_of(message: Mapping[str, Any]) -> str:
    if isinstance(content := message.get("content", ()), str | None):
        return content or ""
    if isinstance(content, list) and all(isinstance(p, Mapping) and isinstance(p.get("text"), str) for p in content):
        return "\n".join(part["text"] for part in content)
    raise InputError("a message's content must be text")
