"""How a style turned out: the base model's replies beside the styled ones, to messages that it was not taught."""

from typing import Any, NamedTuple

from hf_relatedness.base import text_tables
from hf_relatedness.replying.responder import Responder
from hf_relatedness.style.teaching.drafts import built_in

_TOKENS = 48


class BeforeAndAfter(NamedTuple):
    utterances: list[str]
    before: list[str]  # the base model, under the same system prompt
    after: list[str]

    def __str__(self) -> str:
        labels = "", "  before: ", "  after:  "
        lines = (label + text for texts in zip(*self, strict=True) for label, text in zip(labels, texts, strict=True))
        return "\n".join(map(text_tables.plain, lines))


def trial_messages(language: str) -> list[str]:
    return [draft.message for draft in built_in(language, "")[1]]


def trial_replies(model: Any, tokenizer: Any, language: str) -> list[str]:
    return Responder(model, tokenizer, None, strategy="greedy", max_new_tokens=_TOKENS).reply(trial_messages(language))
