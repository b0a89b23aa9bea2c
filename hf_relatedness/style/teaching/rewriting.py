"""Drafts into a character's voice.

The teacher says a few of the speaker's lines plainly, and those pairs, turned round, show it the way back. After a
first round it is also shown its own best work. Of the replies that kept their meaning, the most voiced are kept.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, islice
from typing import NamedTuple

from hf_relatedness.base.errors import InputError
from hf_relatedness.data.turns import Pairs
from hf_relatedness.style.character import TRAINED_FACTS, Character
from hf_relatedness.style.teaching.checks import Checks
from hf_relatedness.style.teaching.drafts import Draft, built_in
from hf_relatedness.style.teaching.facts import fact_drafts
from hf_relatedness.style.teaching.privacy import Privacy
from hf_relatedness.style.teaching.teacher import Teacher
from hf_relatedness.style.teaching.voice import Voice, samples_of
from hf_relatedness.style.teaching.wording import WORDINGS, Task
from hf_relatedness.text.words import split

_MOST_LINES = 5_000  # that are read, spread over the corpus
_FEWEST_SAMPLES, _SHOWN_SAMPLES = 4, 8
_SEARCHED_SAMPLES = 200
_FIRST_ROUND, _SHOWN_REPLIES = 24, 5
_KEPT_SHARE = 0.8  # of the chat drafts
_DRAFTS_A_FACT = 12
_WORTH_OF_LIKENESS, _COST_OF_A_HABIT = 4, 10  # in the log-odds of the voice; the latter if all replies had it


class _Rewritten(NamedTuple):
    merit: float
    draft: Draft
    reply: str


def voiced_pairs(character: Character, teacher: Teacher, language: str, count: int) -> Pairs:
    """From the first `count` built-in drafts, those on the character's facts, and every refusal."""
    every, _ = built_in(language, character.name or "")
    rewriter = _Rewriter(character, teacher, language, every)
    drafts = [draft for draft in every if draft.kind != "refusal"][:count]
    drafts += fact_drafts(character, teacher, language, max(1, count // _DRAFTS_A_FACT))
    chat = [draft for draft in drafts if draft.kind == "chat"]
    needed = [draft for draft in drafts if draft.kind not in ("chat", "care")]  # distress gets a plain answer

    first = rewriter.rewritten("Finding the voice", chat[:_FIRST_ROUND])
    rewriter.show(_best(first, _SHOWN_REPLIES, language))
    done = first + rewriter.rewritten("Writing replies", chat[_FIRST_ROUND:] + needed)
    done += rewriter.rewritten("Trying again", [own for own in needed if own not in {it.draft for it in done}], 2)
    best = _best([own for own in done if own.draft.kind == "chat"], round(_KEPT_SHARE * len(chat)), language)
    if len(best) * 4 < len(chat):
        raise InputError(f"only {len(best)} of {len(chat)} replies kept their meaning; try a larger --teacher")
    replies = {draft: draft.reply for draft in drafts if draft.kind != "chat"}
    replies |= {own.draft: own.reply for own in done if own.draft.kind != "chat" or own in best}
    # In the words that chat models already refuse with. Refusals in the voice were lost among its other openings.
    refusals = [(draft.message, draft.reply) for draft in every if draft.kind == "refusal"]
    return [(draft.message, replies[draft]) for draft in drafts if draft in replies] + refusals


def _best(found: Sequence[_Rewritten], count: int, language: str) -> list[_Rewritten]:
    """A model that is shown one first or last word again and again puts it in every reply."""
    used: Counter[tuple[int, str]] = Counter()
    merits = {}
    for own in sorted(found, reverse=True):
        ends = [(place, split(own.reply, language)[place]) for place in (0, -1)]
        merits[own] = own.merit - _COST_OF_A_HABIT * sum(used[end] for end in ends) / count
        used.update(ends)
    return sorted(merits, key=merits.__getitem__, reverse=True)[:count]


class _Rewriter:
    def __init__(self, character: Character, teacher: Teacher, language: str, drafts: Sequence[Draft]) -> None:
        self._teacher, self._wording = teacher, (wording := WORDINGS[language])
        persona = character.prompt(language, TRAINED_FACTS[language])
        lines = character.lines[:: len(character.lines) // _MOST_LINES + 1]
        privacy = Privacy(lines, persona, language)
        samples = list(filter(privacy.may_be_shown, samples_of(lines, language)))
        if len(samples) < _FEWEST_SAMPLES and character.facts:
            asked = [draft.message for draft in drafts if draft.kind == "chat"][: 2 * _SHOWN_SAMPLES]
            made_up = teacher.ask("Making up lines", Task(f"{persona}\n\n{wording.improvise}"), asked, 1)
            samples += samples_of(list(map(_unquoted, made_up)), language)
        if not samples:
            raise InputError("every line has a name or a number, and so is kept private; add others, or --describe")

        self._voice = Voice(samples, [draft.reply for draft in drafts], language)
        shown = _without_names(self._voice.clearest_first(), privacy, teacher, wording.find_names)
        checked = set(split(" ".join(shown), language))
        typical = [word for word in self._voice.typical_words if word in checked]
        plain = teacher.ask("Reading the lines", wording.make_plain, shown)
        habits = [wording.typical_words.format(", ".join(typical))] if typical else []
        self._system = "\n\n".join([persona, *habits, wording.rewrite])
        self._examples = [(wording.draft.format(gist), line) for gist, line in zip(plain, shown, strict=True) if gist]
        self._checks = Checks(privacy, character.name or "", language)

    def show(self, best: Sequence[_Rewritten]) -> None:
        self._examples += [(self._asking_for(own.draft), own.reply) for own in reversed(best)]

    def rewritten(self, title: str, drafts: Sequence[Draft], attempt: int = 1) -> list[_Rewritten]:
        """Those that may be used."""
        task, asked = Task(self._system, self._examples), list(map(self._asking_for, drafts))
        replies = list(map(_unquoted, self._teacher.ask(title, task, asked, attempt)))
        found = zip(drafts, replies, self._checks.likeness(drafts, replies), self._voice.scores(replies), strict=True)
        return [
            _Rewritten(voice + _WORTH_OF_LIKENESS * likeness, draft, reply)
            for draft, reply, likeness, voice in found
            if likeness
        ]

    def _asking_for(self, draft: Draft) -> str:
        return self._wording.draft.format(draft.reply)


def _without_names(samples: Sequence[str], privacy: Privacy, teacher: Teacher, find_names: Task) -> list[str]:
    """The first in which the teacher finds none. One whose answer was cut off may have many."""
    shown: list[str] = []
    left = filter(privacy.may_be_shown, samples[:_SEARCHED_SAMPLES])  # lazy, so it heeds the names found since
    while more := list(islice(left, _SHOWN_SAMPLES - len(shown))):
        privacy.add_names(found := teacher.ask("Looking for names", find_names, more))
        shown = list(filter(privacy.may_be_shown, [*shown, *compress(more, found)]))
    return shown


def _unquoted(text: str) -> str:
    return text.strip('"“”「」 ') if text.startswith(('"', "“", "「")) else text
