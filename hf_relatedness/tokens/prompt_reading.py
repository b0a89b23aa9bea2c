"""The way back from a prompt to its conversation, for callers that apply the chat template themselves."""

import os
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from hf_relatedness.text.chats import Chat, from_messages

_BEFORE, _MESSAGE = "\ue000", "\ue001"  # characters that no template holds


def chats_in(prompts: list[list[int]], tokenizer: Any) -> list[Chat]:
    """What stands where the template puts the system prompt and the user's messages; or else all of the prompt."""
    if not tokenizer.chat_template:
        return [Chat([tokenizer.decode(prompt, skip_special_tokens=True)]) for prompt in prompts]

    def around(**turns: str) -> list[str]:
        chat = [{"role": role.rstrip("_"), "content": turn} for role, turn in turns.items()]
        text: str = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        return text.rpartition(_BEFORE)[2].split(_MESSAGE)

    def plain(text: str) -> str:
        return str(tokenizer.decode(tokenizer.encode(text), skip_special_tokens=True).strip())

    (first, closing), (later, _) = around(user=_MESSAGE), around(user="a", assistant=_BEFORE, user_=_MESSAGE)
    opening = os.path.commonprefix([first[::-1], later[::-1]])[::-1].strip()  # noqa: RUF071
    preamble = ""
    with suppress(TemplateError):  # some have no system role
        preamble = plain(around(system=_MESSAGE, user="a")[0])

    def chat_in(text: str) -> Chat:
        head, *turns = text.split(opening) if opening and opening in text else ("", text)
        messages = [plain(turn.partition(closing.split()[0])[0] if closing.strip() else turn) for turn in turns]
        return from_messages(messages).under(plain(head).removeprefix(preamble).strip() or None)

    return [chat_in(tokenizer.decode(prompt)) for prompt in prompts]
