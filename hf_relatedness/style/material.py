"""What a style is trained on: the teacher's pairs, pairs that were made before, or the corpus's own."""

import json
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from hf_relatedness.base import terminal
from hf_relatedness.base.defaults import DEFAULT_CONTEXT_SIZE
from hf_relatedness.base.errors import InputError
from hf_relatedness.data.speaker import Speech
from hf_relatedness.data.turns import Pairs
from hf_relatedness.style.character import STORED_FACTS, TRAINED_FACTS, Character
from hf_relatedness.style.settings import StyleSettings
from hf_relatedness.style.teaching.facts import named
from hf_relatedness.style.teaching.rewriting import voiced_pairs
from hf_relatedness.style.teaching.teacher import Teacher, default_teacher
from hf_relatedness.tokens.prompts import ModelTraits

PAIRS_FILE = "style-pairs.jsonl"

_FEWEST_LINES = 10
_T5_WINDOW = 512  # its config states none


class Material(NamedTuple):
    pairs: Pairs
    trained_system: str | None
    stored_system: str | None
    teacher: str | None = None

    def save_pairs(self, folder: Path) -> None:
        rows = (json.dumps({"utterance": said, "response": reply}, ensure_ascii=False) for said, reply in self.pairs)
        (folder / PAIRS_FILE).write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")


def from_corpus(speech: Speech, system: str | None) -> Material:
    _require_enough(speech.lines)
    if not any(utterance for utterance, _ in speech.pairs):
        raise InputError("with only the speaker's lines there is nothing to reply to; leave out --form paper")
    return Material(speech.pairs, system, system)


def from_earlier(pairs: Pairs, character: Character, language: str, system: str | None) -> Material:
    _require_enough([response for utterance, response in pairs if utterance])
    return Material(pairs, *_systems(character, language, system))


def from_teacher(
    character: Character,
    language: str,
    system: str | None,
    settings: StyleSettings,
    work: Path,
    trust_remote_code: bool,
) -> Material:
    """Of several processes, the first asks the teacher, and the others then find its answers in `work`."""
    if not character.facts:
        _require_enough(list(character.lines))
    name = settings.teacher or default_teacher()
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "teacher.lock"):
        teacher = Teacher(name, language, work / "teacher.jsonl", settings.seed, trust_remote_code)
        if character.facts and character.name is None:
            character = named(character, teacher, language)
        pairs = voiced_pairs(character, teacher, language, settings.draft_count)
    return Material(pairs, *_systems(character, language, system), name)


def within_window(character: Character, traits: ModelTraits, language: str) -> Character:
    """With the facts that leave a model's window room for a conversation."""
    window = traits.window or (_T5_WINDOW if traits.is_t5 else DEFAULT_CONTEXT_SIZE)
    room = STORED_FACTS[language] * min(window, DEFAULT_CONTEXT_SIZE) // DEFAULT_CONTEXT_SIZE
    if left_out := len(character.facts) - len(facts := character.first_facts(room)):
        terminal.note(f"The system prompt holds {room:,} characters of facts; {left_out:,} sentences are left out.")
    return character._replace(facts=facts)


def _systems(character: Character, language: str, given: str | None) -> tuple[str, str]:
    trained, stored = (character.prompt(language, room[language]) for room in (TRAINED_FACTS, STORED_FACTS))
    if given is None:
        return trained, stored
    return (f"{given}\n\n{trained}".strip(), f"{given}\n\n{stored}".strip()) if character.facts else (given, given)


def _require_enough(lines: list[str]) -> None:
    if len(set(lines)) < _FEWEST_LINES:
        raise InputError(f"a style needs {_FEWEST_LINES} different lines, or a description; found {len(set(lines))}")
