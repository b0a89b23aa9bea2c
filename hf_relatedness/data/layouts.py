"""The layouts in which records hold dialogue: a pair each, a whole dialogue each, or a turn each."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from hf_relatedness.data import json_values, scripts, tables
from hf_relatedness.data.turns import ASSISTANTS, NOT_SPOKEN, USERS, Exchange, Skipped, Turn, exchanges_of
from hf_relatedness.errors import InputError
from hf_relatedness.words import fold

END_OF_TURN = "__eou__"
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
_SEPARATOR = re.compile(r"(?: ->|\n\n###\n\n)\Z")
_WRAPPERS = ("data", "rows", "examples", "items", "records", "dialogues", "pairs", "train")


class Plan(NamedTuple):
    layout: str
    keys: dict[str, Any]  # by role
    dialogue: tuple[Any, ...] = ()  # the keys that together tell one dialogue from the next


class Layouts:
    """`columns` names a column for a role, in place of the usual names."""

    def __init__(self, columns: Mapping[str, str], needs_responses: bool, skipped: Skipped) -> None:
        given = {role: tables.plain_name(name) for role, name in columns.items()}
        usual = {role: [name for name in names if name not in given.values()] for role, names in COLUMNS.items()}
        self._names = usual | {role: [name] for role, name in given.items()}
        self._given = given
        self._needs_responses = needs_responses
        self._skipped = skipped
        self.found: dict[str, None] = {}  # the layouts that were met
        self.plan = lru_cache(64)(self._plan)

    @property
    def wanted(self) -> str:
        if self._given:
            return " and ".join(map(repr, self._given.values()))
        usual = "utterance and response, or speaker and text" if self._needs_responses else "utterance"
        return f"{usual}, or their like (name other columns as in --column utterance=NAME, or =1 with no header)"

    def rank(self, row: list[str]) -> int:
        plan = self._plan(tuple(row))
        return min(2, len(plan.keys.keys() - {"label"})) if plan and plan.layout != "records" else 0

    def exchanges(self, items: Iterable[tuple[int, Any]], where: str) -> Iterator[Exchange]:
        """`where` goes before an item's number in a message. An item that is None ends a dialogue."""
        turns: list[Turn] = []
        dialogue: list[Any] = []
        last_number = -1
        for number, item in items:
            try:
                plan = self._plan_of(item)
                own = [_mark(item[key]) for key in plan.dialogue] if plan else []
                # A spreadsheet may name a dialogue, or a speaker, in the first of their rows only.
                own = [new or old for new, old in zip(own, dialogue or own, strict=False)]
                counted = _mark(item[plan.keys["number"]]) if plan and "number" in plan.keys else ""
                starts_again = counted.isdecimal() and len(counted) < 10 and last_number > (last_number := int(counted))
                if turns and (not plan or plan.layout != "turns" or own != dialogue or starts_again):
                    yield from exchanges_of(turns, self._skipped)
                    turns = []
                dialogue = own
                if plan and plan.layout == "turns":
                    before = turns[-1].speaker if turns else None
                    turns += [Turn(name or before, text) for name, text in self._turn(item, plan.keys)]
                elif plan:
                    yield from self._record(item, plan)
                elif item is not None:
                    yield from self._bare(item)
            except InputError as error:
                raise InputError(f"{where} {number}: {error}") from error
        yield from exchanges_of(turns, self._skipped)

    def _plan_of(self, item: Any) -> Plan | None:
        if type(item) is not dict and not isinstance(item, Mapping):
            return None
        if (plan := self.plan(tuple(item))) is None:
            raise InputError(f"no {self.wanted} among the fields {list(item)!r:.120}")
        if "turns" in plan.keys and _is_list(item[plan.keys["turns"]]):  # its other fields are of the whole dialogue
            plan = Plan("dialogues", plan.keys)
        self.found[plan.layout] = None
        return plan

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
            return Plan("pairs", of("utterance", "more", "response", "speaker", "label"))
        said = of("text", "utterance", "turns") if self._needs_responses else of("text", "turns")
        if "speaker" in keys and said and ("utterance" not in keys or self._needs_responses or "text" in self._given):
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

    def _record(self, record: Mapping[Any, Any], plan: Plan) -> Iterable[Exchange]:
        keys = plan.keys
        if plan.layout == "records":
            del self.found["records"]
            if not isinstance(record[keys["records"]], list):
                raise InputError(f"no {self.wanted} among the fields {list(record)!r:.120}")
            rows, columns = record[keys["records"]], record.get("columns")
            if isinstance(columns, list) and all(isinstance(row, list) for row in rows):  # as pandas may write them
                rows = [dict(zip(map(str, columns), row, strict=False)) for row in rows]
            return self.exchanges(enumerate(rows, 1), "item")
        if plan.layout == "dialogues":
            return self._dialogue(record[keys["turns"]])
        if "label" in keys and record[keys["label"]] is False:  # as in trl's data for KTO
            self._skipped["labelled as bad"] += 1
            return ()
        is_tokens = keys["utterance"] == "post"  # Commonsense Conversation holds its sentences as lists of tokens
        utterance = text_of(record[keys["utterance"]], "utterance", is_tokens) or ""
        if "more" in keys and (more := text_of(record[keys["more"]], "input")):
            utterance = f"{utterance}\n\n{more}"
        response = text_of(record[keys["response"]], "response", is_tokens) if "response" in keys else None
        if response and keys["response"] == "completion":  # OpenAI's tools add a separator and a stop to each
            utterance, response = _SEPARATOR.sub("", utterance), response.strip()
        return [
            Exchange(utterance, response, text_of(record[keys["speaker"]], "speaker") if "speaker" in keys else None)
        ]

    def _bare(self, item: Any) -> Iterable[Exchange]:
        """A text is an utterance, and a list a dialogue, of which a pair is the shortest."""
        if isinstance(item, str):
            self.found["lines"] = None
            return [Exchange(item)]
        if isinstance(item, Exchange):
            return [item]
        if not hasattr(item, "__len__"):
            raise InputError(f"expected (utterance, response), a record or a list of turns, not {item!r:.60}")
        is_pair = len(item) == 2 and all(isinstance(text, str) for text in item)
        self.found["pairs" if is_pair else "dialogues"] = None
        return [Exchange(*item)] if is_pair else self._dialogue(list(item))

    def _dialogue(self, turns: Any) -> Iterable[Exchange]:
        turns = list(turns) if _is_list(turns) else turns
        if isinstance(turns, str):  # as a table's cell holds it
            if END_OF_TURN in turns:
                turns = turns.removesuffix(END_OF_TURN).split(END_OF_TURN)
            elif scripts.is_script(lines := turns.splitlines()):
                return exchanges_of(scripts.script_turns(lines, lines, self._skipped), self._skipped)
            else:
                turns = json_values.parse(turns) or turns
        if not turns:
            self._skipped["with no text"] += 1
            return ()
        if isinstance(turns, str) or not isinstance(turns, Sequence):
            raise InputError(f"a dialogue must be a list of turns, not {turns!r:.60}")
        if all(isinstance(turn, Mapping) and _is_nested(self.plan(tuple(turn)), turn) for turn in turns):
            return self.exchanges(enumerate(turns, 1), "item")
        said = [own for turn in turns for own in self._turn(turn)]
        roles = [(turn.speaker or "").lower() for turn in said]
        while len(said) > 2 and roles[0] in ASSISTANTS and USERS.intersection(roles):  # a greeting answers nothing
            said, roles = said[1:], roles[1:]
        if len(said) == 1 and not self._needs_responses:
            return [Exchange(said[0].text)]
        return exchanges_of(said, self._skipped)

    def _turn(self, turn: Any, keys: Mapping[str, Any] | None = None) -> list[Turn]:
        if not isinstance(turn, Mapping):
            return [Turn(None, text_of(turn, "turn") or "")]
        keys = keys or _turn_keys(tuple(turn))
        speaker = text_of(turn[keys["speaker"]], "speaker") if "speaker" in keys else None
        if speaker and (role := fold(speaker).strip(" .:")) in NOT_SPOKEN | USERS | ASSISTANTS:
            speaker = role
        if speaker in NOT_SPOKEN:
            self._skipped["of the system or a tool"] += 1
            return []
        text = text_of(turn[keys["text"]], "text") if "text" in keys else None
        return [Turn(speaker.strip() or None if speaker else None, text or "")]


def _mark(value: Any) -> str:
    return "" if value is None or value != value else str(value)


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or getattr(value, "ndim", 0) == 1  # pandas holds arrays


def _is_nested(plan: Plan | None, item: Mapping[Any, Any]) -> bool:
    """Whether an item of a list of turns is a pair or a dialogue by itself."""
    return plan is not None and plan.layout in ("pairs", "dialogues") and bool(item)


@lru_cache(64)
def _turn_keys(found: tuple[Any, ...]) -> dict[str, Any]:
    names = {"speaker": COLUMNS["speaker"], "text": (*COLUMNS["text"], "utterance", "parts")}
    keys = {role: found[place] for role, place in tables.match_columns(found, names).items()}
    if "text" not in keys and "tool_calls" not in found:
        raise InputError(f"a turn has no text or content among its fields {list(found)!r:.120}")
    return keys


def text_of(value: Any, role: str, is_tokens: bool = False) -> str | None:
    """Of a list of messages, the last; of a message's parts, those that are text."""
    if isinstance(value, str) or value is None:
        return value
    value = list(value) if _is_list(value) else value
    if isinstance(value, int | float):
        return None if value != value else str(value)  # pandas writes an empty cell as NaN
    if isinstance(value, list) and all(isinstance(part, str) for part in value) and (is_tokens or len(value) < 2):
        return " ".join(value)
    if isinstance(value, Mapping) and role == "speaker" and isinstance(value.get("name"), str):
        return str(value["name"])
    if isinstance(value, list) and any(isinstance(part, Mapping) for part in value):
        if isinstance(value[-1], Mapping) and "role" in value[-1]:
            return text_of(value[-1].get("content"), role)
        texts = [part.get("text") if isinstance(part, Mapping) else part for part in value]
        return ("" if any(isinstance(part, str) for part in value) else "\n").join(
            t for t in texts if isinstance(t, str)
        )
    raise InputError(f"the {role} must be text, not {value!r:.60}")
