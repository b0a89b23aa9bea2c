"""Whether a card may take the place of a README: only where nobody wrote in it."""

import re
import warnings
import zlib
from dataclasses import replace
from typing import Any

from hf_relatedness.hub.card import Card

NAME = "README.md"

_FRONT_MATTER = re.compile(r"\s*---\n(?:.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_TABLE = r"(?:\n\|.*)+"
# A card with no seal, if it has nothing but the parts that `Card` writes.
_BARE_CARD = re.compile(
    r"# .*\n\n.*\n\n## Use\n\n(?:It needs|It loads|In a clone,) .*\n\n```python\n[^`]*```"
    rf"(?:\n\n## Made with\n{_TABLE})?(?:\n\n## Scores\n{_TABLE}\n\nThey are automatic proxies\.)?"
)
_NEW_SPACE = "Check out the configuration reference at https://huggingface.co/docs/hub/spaces-config-reference"
_NEW_MODEL = (  # what transformers puts into the Hub's blank form, as when a tokenizer is pushed
    "This is the model card of a 🤗 transformers model that has been pushed on the Hub. "
    "This model card has been automatically generated."
)


def readme_files(card: Card, name: str, held: str, about: str = "") -> dict[str, bytes]:
    """The README to write in place of `held`, with its licence and other metadata; or none, if `held` is the user's."""
    front, body = _split(held)
    if not _is_generated(body) or (metadata := _metadata(front)) is None:
        warnings.warn(
            f"the {NAME} of {name} has text of your own, so it is kept; delete it to get a card", stacklevel=2
        )
        return {}
    held_tags = metadata.pop("tags", [])
    tags = dict.fromkeys([*card.tags, *(held_tags if isinstance(held_tags, list) else [held_tags])])
    tags.pop("hf-relatedness", None)
    text = replace(card, metadata=metadata | dict(card.metadata), tags=list(tags)).text(name, about)
    return {NAME: f"{text}\n{_seal(_split(text)[1])}\n".encode()}


def _split(text: str) -> tuple[str, str]:
    """The metadata, which the Hub and transformers lay out anew, and the rest."""
    text = text.replace("\r\n", "\n")
    end = found.end() if (found := _FRONT_MATTER.match(text)) else 0
    return text[:end], text[end:].strip()


def _metadata(front: str) -> dict[str, Any] | None:
    """None if it is not valid."""
    from huggingface_hub import RepoCard

    try:
        return dict(RepoCard(f"{front.strip()}\n").data.to_dict()) if front.strip("-\n ") else {}
    except Exception:  # those of the YAML library that the client uses
        return None


def _seal(body: str) -> str:
    return f"<!-- hf-relatedness replaces this card until it is edited: {zlib.crc32(body.encode()):08x} -->"


def _is_generated(body: str) -> bool:
    from huggingface_hub import ModelCard, ModelCardData

    above, _, last = body.rpartition("\n")
    if body in ("", _NEW_SPACE) or last == _seal(above.strip()) or _BARE_CARD.fullmatch(body):
        return True
    return body == _split(ModelCard.from_template(ModelCardData(), model_description=_NEW_MODEL).content)[1]
