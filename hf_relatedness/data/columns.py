"""What the names of a record's fields say of its layout."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from hf_relatedness.data import tables

COLUMNS = {
    "utterance": (
        "utterance",
        "prompt",
        "src",
        "input",
        "question",
        "post",
        "instruction",
        "context",
        "query",
        "user",
        "human",
    ),
    "response": ("response", "completion", "trg", "output", "answer", "reply", "target", "tgt", "assistant", "bot"),
    "speaker": (
        "speaker",
        "character",
        "role",
        "from",
        "name",
        "author",
        "sender",
        "speaker_id",
        "sender_name",
        "username",
        "user",
        "話者",
    ),
    "text": ("text", "content", "value", "line", "message", "sentence", "発話", "セリフ", "台詞"),
    "turns": ("messages", "conversations", "conversation", "dialogue", "dialog", "turns", "utterances", "chat"),
    "dialogue": (
        *(
            f"{name}{end}"
            for name in ("dialogue", "dialog", "conversation", "conv", "chat")
            for end in ("_id", "id", "")
        ),
        *("session_id", "session", "thread_id", "thread", "channel", "play", "season", "episode", "act", "scene"),
        *("episode_id", "scene_id", "対話id"),
    ),
}
_VAGUE = {"user", "human", "context", "assistant", "bot", "target", "line", "value"}  # they yield to any other name
_TURN_NUMBERS = ("turn", "turn_id", "turn_number", "turn_index")
_WRAPPERS = ("data", "rows", "examples", "items", "records", "dialogues", "pairs", "train")


class Plan(NamedTuple):
    layout: str
    keys: dict[str, Any]  # by role
    dialogue: tuple[Any, ...] = ()  # the keys that together tell one dialogue from the next
    is_bare_pair: bool = False  # nothing but its two texts has a bearing


class Columns:
    """`columns` names a column for a role, in place of the usual names."""

    def __init__(self, columns: Mapping[str, str], needs_responses: bool) -> None:
        given = {role: tables.plain_name(name) for role, name in columns.items()}
        usual = {role: [name for name in names if name not in given.values()] for role, names in COLUMNS.items()}
        self._names = usual | {role: [name] for role, name in given.items()}
        self._given = given
        self.needs_responses = needs_responses
        self.plan = lru_cache(64)(self._plan)

    @property
    def wanted(self) -> str:
        if self._given:
            return " and ".join(map(repr, self._given.values()))
        usual = "utterance and response, or speaker and text" if self.needs_responses else "utterance"
        return f"{usual}, or their like (name other columns as in --column utterance=NAME, or =1 with no header)"

    def rank(self, row: list[str]) -> int:
        plan = self._plan(tuple(row))
        return min(2, len(plan.keys.keys() - {"label"})) if plan and plan.layout != "records" else 0

    def _plan(self, found: tuple[Any, ...]) -> Plan | None:
        keys = {role: found[place] for role, place in tables.match_columns(found, self._names).items()}
        if not keys.keys() >= self._given.keys():
            return None
        names = dict(zip(map(tables.plain_name, found), found, strict=True))

        def of(*roles: str) -> dict[str, Any]:
            return {role: keys[role] for role in roles if role in keys}

        is_vague = {role: tables.plain_name(key) in _VAGUE and role not in self._given for role, key in keys.items()}
        if is_vague.get("utterance") and ("text" in keys or "response" not in keys):
            del keys["utterance"]
        if is_vague.get("text") and "turns" in keys:
            del keys["text"]
        if is_vague.get("response") and "utterance" not in keys:
            del keys["response"]
        if "speaker" in keys and keys["speaker"] == keys.get("utterance"):
            del keys["speaker"]
        if "label" in names:
            keys["label"] = names["label"]
        if "utterance" in keys and "instruction" in names and "utterance" not in self._given:
            keys |= {"utterance": names["instruction"]} | ({"more": names["input"]} if "input" in names else {})
        if {"utterance", "response"} <= keys.keys() and "text" not in self._given:
            own = of("utterance", "more", "response", "speaker", "label")
            return Plan("pairs", own, is_bare_pair=len(own) == 2 and own["response"] != "completion")
        said = of("text", "utterance", "turns") if self.needs_responses else of("text", "turns")
        if "speaker" in keys and said and ("utterance" not in keys or self.needs_responses or "text" in self._given):
            text = next(iter(said.values()))
            marks = tuple(names[name] for name in self._names["dialogue"] if name in names and names[name] != text)
            number = next(({"number": names[name]} for name in _TURN_NUMBERS if name in names), {})
            return Plan("turns", {"speaker": keys["speaker"], "text": text} | number | of("turns"), marks)
        if "turns" in keys and not of("utterance", "text"):
            return Plan("dialogues", of("turns"))
        if lone := of("utterance", "text", "response"):
            return Plan("lines", {"utterance": next(iter(lone.values()))} | of("more", "turns"))
        wrapper = next((names[name] for name in _WRAPPERS if name in names), None)
        return Plan("records", {"records": wrapper}) if wrapper else None
