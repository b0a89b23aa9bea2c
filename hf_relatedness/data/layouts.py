"""The layouts in which records hold dialogue: a pair each, a whole dialogue each, or a turn each."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.data import json_values, scripts, tables
from hf_relatedness.data.cells import is_list, text_of
from hf_relatedness.data.columns import COLUMNS, Columns, Plan
from hf_relatedness.data.turns import (
    ASSISTANTS,
    NOT_SPOKEN,
    SYSTEMS,
    USERS,
    Exchange,
    Skipped,
    Turn,
    conversations_of,
    exchanges_of,
    history_of,
)
from hf_relatedness.text.words import fold

END_OF_TURN = "__eou__"
_SEPARATOR = re.compile(r"(?: ->|\n\n###\n\n)\Z")


class Layouts:
    """With `whole`, a dialogue gives one exchange, which has its history, in place of one for each turn."""

    def __init__(self, columns: Columns, skipped: Skipped, whole: bool = False) -> None:
        self.columns = columns
        self._skipped = skipped
        self._whole = whole
        self.found: dict[str, None] = {}  # the layouts that were met

    def exchanges(self, items: Iterable[tuple[int, Any]], where: str) -> Iterator[Exchange]:
        """`where` goes before an item's number in a message. An item that is None ends a dialogue."""
        turns: list[Turn] = []
        dialogue: list[Any] = []
        last_number = -1
        for number, item in items:
            plan = self.columns.plan(tuple(item)) if type(item) is dict else None
            if plan and plan.is_bare_pair and not (turns or self._whole) and "pairs" in self.found:
                utterance, response = item[plan.keys["utterance"]], item[plan.keys["response"]]
                if type(utterance) is type(response) is str:  # most of a large corpus
                    yield Exchange(utterance, response)
                    continue
            try:
                plan = self._plan_of(item)
                own = [_mark(item[key]) for key in plan.dialogue] if plan else []
                # A spreadsheet may name a dialogue, or a speaker, in the first of their rows only.
                own = [new or old for new, old in zip(own, dialogue or own, strict=False)]
                counted = _mark(item[plan.keys["number"]]) if plan and "number" in plan.keys else ""
                starts_again = counted.isdecimal() and len(counted) < 10 and last_number > (last_number := int(counted))
                if turns and (not plan or plan.layout != "turns" or own != dialogue or starts_again):
                    yield from self.of_turns(turns)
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
        yield from self.of_turns(turns)

    def of_turns(self, turns: Iterable[Turn | None]) -> Iterator[Exchange]:
        return (conversations_of if self._whole else exchanges_of)(turns, self._skipped)

    def _plan_of(self, item: Any) -> Plan | None:
        if type(item) is not dict and not isinstance(item, Mapping):
            return None
        if (plan := self.columns.plan(tuple(item))) is None:
            raise InputError(f"no {self.columns.wanted} among the fields {list(item)!r:.120}")
        if "turns" in plan.keys and is_list(item[plan.keys["turns"]]):  # its other fields are of the whole dialogue
            plan = Plan("dialogues", plan.keys)
        self.found[plan.layout] = None
        return plan

    def _record(self, record: Mapping[Any, Any], plan: Plan) -> Iterable[Exchange]:
        keys = plan.keys
        if plan.layout == "records":
            del self.found["records"]
            if not isinstance(record[keys["records"]], list):
                raise InputError(f"no {self.columns.wanted} among the fields {list(record)!r:.120}")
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
        speaker = text_of(record[keys["speaker"]], "speaker") if "speaker" in keys else None
        if not self._whole:
            return [Exchange(utterance, response, speaker)]
        if is_list(prompt := record[keys["utterance"]]) and all(isinstance(m, Mapping) and "role" in m for m in prompt):
            return [own._replace(response=response or own.response) for own in self._dialogue(prompt)]
        if len(history := history_of(record.get("history"))) % 2:
            raise InputError("the history must be a list of turns that alternate, from the user's to the answer to it")
        return [Exchange(utterance, response, speaker, history)]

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
        turns = list(turns) if is_list(turns) else turns
        if isinstance(turns, str):  # as a table's cell holds it
            if END_OF_TURN in turns:
                turns = marked_turns(turns)
            elif scripts.is_script(lines := turns.splitlines()):
                return self.of_turns(scripts.script_turns(lines, lines, self._skipped))
            else:
                turns = json_values.parse(turns) or turns
        if not turns:
            self._skipped["with no text"] += 1
            return ()
        if isinstance(turns, str) or not isinstance(turns, Sequence):
            raise InputError(f"a dialogue must be a list of turns, not {turns!r:.60}")
        if all(isinstance(turn, Mapping) and _is_nested(self.columns.plan(tuple(turn))) for turn in turns):
            return self.exchanges(enumerate(turns, 1), "item")
        said = [own for turn in turns for own in self._turn(turn)]
        roles = [(turn.speaker or "").lower() for turn in said]
        if USERS.intersection(roles) and not self._whole:  # a greeting answers nothing
            greetings = next(place for place, role in enumerate(roles) if role not in ASSISTANTS)
            said = said[min(greetings, max(0, len(said) - 2)) :]
        if len(said) == 1 and not self.columns.needs_responses:
            return [Exchange(said[0].text)]
        return self.of_turns(said)

    def _turn(self, turn: Any, keys: Mapping[str, Any] | None = None) -> list[Turn]:
        if not isinstance(turn, Mapping):
            return [Turn(None, text_of(turn, "turn") or "")]
        keys = keys or _turn_keys(tuple(turn))
        speaker = text_of(turn[keys["speaker"]], "speaker") if "speaker" in keys else None
        if speaker and (role := fold(speaker).strip(" .:")) in NOT_SPOKEN | USERS | ASSISTANTS:
            speaker = role
        if speaker in NOT_SPOKEN and not (self._whole and speaker in SYSTEMS):
            self._skipped["of the system or a tool"] += 1
            return []
        text = text_of(turn[keys["text"]], "text") if "text" in keys else None
        return [Turn(speaker.strip() or None if speaker else None, text or "")]


def marked_turns(text: str) -> list[str]:
    return text.removesuffix(END_OF_TURN).split(END_OF_TURN)


def _mark(value: Any) -> str:
    return "" if value is None or value != value else str(value)


def _is_nested(plan: Plan | None) -> bool:
    """Whether an item of a list of turns is a pair or a dialogue by itself."""
    return plan is not None and plan.layout in ("pairs", "dialogues")


@lru_cache(64)
def _turn_keys(found: tuple[Any, ...]) -> dict[str, Any]:
    names = {"speaker": COLUMNS["speaker"], "text": (*COLUMNS["text"], "utterance", "parts")}
    keys = {role: found[place] for role, place in tables.match_columns(found, names).items()}
    if "text" not in keys and "tool_calls" not in found:
        raise InputError(f"a turn has no text or content among its fields {list(found)!r:.120}")
    return keys
