"""A character card of version 1, 2 or 3, as JSON or inside a PNG."""

import base64
import re
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.data.json_values import read_json
from hf_relatedness.data.lines import opened, read_pieces

_PNG = b"\x89PNG"
USER = "the user"
_SHORT_DESCRIPTION = 550  # characters
_SPEAKER = re.compile(r"^[ \t]*(<start>|[^\s:：.,!?\"*]{1,30}(?: [^\s:：.,!?]{1,30})?(?=[:：]))[:：]?", re.I | re.M)
_CHARACTER_MACRO = re.compile(r"\{\{char\}\}|<(?:bot|char)>", re.IGNORECASE)
_USER_MACRO = re.compile(r"\{\{user\}\}|<user>", re.IGNORECASE)
_CHOICE_MACRO = re.compile(r"\{\{(?:random|pick):++([^{},:]*+)[^{}]*+\}\}", re.IGNORECASE)  # the first choice stands
_UNSAID = re.compile(r"\{\{[^{}]*\}\}|^@@.*", re.MULTILINE)  # comments and other macros, and a lorebook's decorators
_ACTION = re.compile(r"(?<!\*)\*[^*\n]+\*(?!\*)")
_QUOTED = re.compile(r'["“「]([^"“”「」]+)["”」]')


class CharacterCard(NamedTuple):
    name: str
    facts: list[str]  # texts about the character, the most important first
    lines: list[str]  # what it says in its greetings and examples


def read_card(path: Path, encoding: str | None = None) -> CharacterCard:
    card = _content(path, encoding)
    card = card["data"] if isinstance(card, dict) and isinstance(card.get("data"), dict) else card
    if not (isinstance(card, dict) and (name := _text(card.get("name")))):
        raise InputError(f"{path} is not a character card: it has no name")
    called = _text(card.get("nickname")) or name

    def filled(text: str, user: str) -> str:
        text = _USER_MACRO.sub(user, _CHARACTER_MACRO.sub(lambda _: called, text))
        return _UNSAID.sub("", _CHOICE_MACRO.sub(r"\1", text)).strip()

    own = [card.get(field) for field in ("description", "personality", "scenario")]
    if len(_text(own[0])) > _SHORT_DESCRIPTION:  # it would push the way of talking out of a teacher's sight
        own[:2] = own[1], own[0]
    instructions = [card.get(field) for field in ("system_prompt", "post_history_instructions")]
    facts = [filled(_text(text), USER) for text in (*own, *_lore(card.get("character_book")), *instructions)]
    greetings = map(_text, [card.get("first_mes"), *_list(card.get("alternate_greetings"))])
    said = [*_own_turns(_text(card.get("mes_example")), {name, called}), *greetings]
    lines = [_spoken(filled(line, "")) for line in said]
    if not any(facts + lines):
        raise InputError(f"the card {path} has only a name: no description, greeting or example")
    return CharacterCard(name, list(filter(None, facts)), list(filter(None, lines)))


def _content(path: Path, encoding: str | None) -> Any:
    with opened(path, "rb") as file:
        is_png = file.read(len(_PNG)) == _PNG
    if not is_png:
        pieces = read_pieces(path, encoding)
    else:
        try:
            with Image.open(path) as image:
                chunks = {name.lower(): text for name, text in getattr(image, "text", {}).items()}
            pieces = iter([base64.b64decode(chunks.get("ccv3") or chunks["chara"]).decode("utf-8-sig") or "{}"])
        except KeyError as error:
            raise InputError(f"{path} is a picture with no card in it; sites that resize one drop its card") from error
        except (Image.DecompressionBombError, OSError, SyntaxError, ValueError) as error:
            raise InputError(f"the card {path} is damaged: {first_line(error)}") from error
    values = [value for _, value in read_json(path, pieces, unwrap=True)]
    if len(values) > 1:
        raise InputError(f"{path} holds {len(values):,} records, and a character card is one")
    return values[0] if values else None


def _lore(book: Any) -> list[Any]:
    """The entries that are switched on; those that always apply come first."""
    entries = [entry for entry in _list(book.get("entries") if isinstance(book, dict) else None) if type(entry) is dict]
    entries.sort(key=lambda entry: not entry.get("constant"))
    return [entry.get("content") for entry in entries if entry.get("enabled", True)]


def _own_turns(examples: str, names: set[str]) -> list[str]:
    """A turn runs on to the next speaker. Examples that name no speaker are all the character's."""
    own = {"<start>", *(own.lower() for name in names for own in (name, *name.split()))}
    first, *parts = _SPEAKER.split(examples)
    turns = zip(parts[::2], parts[1::2], strict=True)
    return [first, *(turn for who, turn in turns if who.lower() in own or _CHARACTER_MACRO.fullmatch(who))]


def _spoken(text: str) -> str:
    """Cards put speech in quotation marks, or actions between asterisks."""
    speech = (
        " ".join(quoted) if sum(map(len, quoted := _QUOTED.findall(text))) * 4 > len(text) else _ACTION.sub("", text)
    )
    return re.sub(r",? (?=[,.!?])|^, ", "", " ".join(speech.replace("*", "").split()))  # where the user's name was


def _text(value: Any) -> str:
    return value.replace("\r\n", "\n").strip() if isinstance(value, str) else ""


def _list(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
