import base64
import json

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from hf_relatedness import InputError
from hf_relatedness.data.character_card import CharacterCard, read_card

FIELDS = {
    "name": "Ivo",
    "description": "{{Char}} herds goats for {{user}}.{{// a note}}",
    "personality": None,
    "scenario": "<BOT> is on a {{random:farm,hill}}.",
    "first_mes": "*He nods.* Mind the mud, {{user}}.",
    "mes_example": "<START>\r\n{{user}}: Fed?\r\n{{char}}: Twice.\r\nShe shouted.\r\n"
    '<START>\nYou: Shut?\nIvo: "Tied," he says.',
    "creator_notes": "Not for the model.",
}
ENTRIES = [
    {"keys": ["goat"], "content": "@@depth 2\nThe goat is called Pépa.", "enabled": True},
    {"keys": ["wolf"], "content": "A wolf.", "enabled": False},
    {"keys": [], "content": "It is spring.", "enabled": True, "constant": True},
]
V2 = {"spec": "chara_card_v2", "name": "old", "data": FIELDS | {"character_book": {"entries": ENTRIES}}}
V3 = {"spec": "chara_card_v3", "data": V2["data"] | {"name": "Ivo Marr", "nickname": "Ivo"}}
FACTS = ["Ivo herds goats for the user.", "Ivo is on a farm."]
LORE = ["It is spring.", "The goat is called Pépa."]
LINES = ["Twice. She shouted.", "Tied,", "Mind the mud."]


def picture(path, **cards):
    chunks = PngInfo()
    for name, card in cards.items():
        chunks.add_text(name, base64.b64encode(json.dumps(card, ensure_ascii=False).encode()).decode())
    Image.new("RGB", (2, 2)).save(path, "PNG", pnginfo=chunks)
    return path


@pytest.mark.parametrize(("card", "name", "lore"), [(FIELDS, "Ivo", []), (V2, "Ivo", LORE), (V3, "Ivo Marr", LORE)])
def test_each_version_reads_alike_as_json_and_as_png(tmp_path, card, name, lore):
    (file := tmp_path / "card.json").write_text(json.dumps(card, indent=2, ensure_ascii=False), encoding="utf-8-sig")
    expected = CharacterCard(name, FACTS + lore, LINES)
    assert read_card(file) == read_card(picture(tmp_path / "card", chara=card)) == expected


def test_the_newer_chunk_wins_also_after_the_pixels(tmp_path):
    data = picture(tmp_path / "card.png", chara=V2, ccv3=V3).read_bytes()
    first, pixels, end = (data.index(kind) - 4 for kind in (b"tEXt", b"IDAT", b"IEND"))
    (tmp_path / "card.png").write_bytes(data[:first] + data[pixels:end] + data[first:pixels] + data[end:])
    assert read_card(tmp_path / "card.png").name == "Ivo Marr"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has no name"),
        (b'{"messages": []}', "has no name"),
        (b'{"name": "Ivo", "description": []}', "only a name"),
        (b'{"name": "Ivo"}\n{"name": "Ann"}', "2 records"),
        (b'{"name": "Ivo', "not valid JSON"),
        (b"\x89PNG\r\n", "damaged"),
    ],
)
def test_what_is_no_card_is_refused(tmp_path, content, cause):
    (tmp_path / "card").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_card(tmp_path / "card")


def test_a_bare_picture_is_refused(tmp_path):
    with pytest.raises(InputError, match="no card in it"):
        read_card(picture(tmp_path / "card.png"))
