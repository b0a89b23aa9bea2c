"""What is said, in no voice: built-in messages with plain replies, which a model wrote."""

from importlib.resources import files
from typing import NamedTuple

_NAME = "{name}"
_NAMELESS = {"en": "a character", "ja": "キャラクター"}
_NEVER_TAUGHT = 6


class Draft(NamedTuple):
    kind: str  # chat, task, refusal, care (for someone in distress), sincere (is it an AI?), name or fact
    message: str
    reply: str


def built_in(language: str, name: str) -> tuple[list[Draft], list[Draft]]:
    """Those to teach with, with refusals last and the other kinds in proportion; and a few to try a style on."""
    rows = (files(__package__) / f"{language}.tsv").read_text(encoding="utf-8").splitlines()
    drafts = [Draft(*row.replace(_NAME, name or _NAMELESS[language]).split("\t")) for row in rows]
    others = [draft for draft in drafts if draft.kind == "chat"][-_NEVER_TAUGHT:]
    return [draft for draft in drafts if draft not in others and (name or draft.kind != "name")], others
