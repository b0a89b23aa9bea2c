"""(plan, the reply so far, scores) -> scores. An adapter needs `Steering.start`, `Draft.then` and `steer`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hf_relatedness.decoding.anti_lm import AntiLM
from hf_relatedness.decoding.branch import Branch
from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.earlier_turns import EarlierTurns
from hf_relatedness.decoding.echo import Echo
from hf_relatedness.decoding.enhancer import Enhancer
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.repetition import Repetition
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.short_reply import ShortReply
from hf_relatedness.decoding.varied_opening import VariedOpening
from hf_relatedness.decoding.word_ban import WordBan
from hf_relatedness.intent.refusal import OPENING_TOKENS, are_declining
from hf_relatedness.tokens.vocabulary import Vocabulary


def rules_of(plan: Plan) -> list[type[Rule]]:
    """In the order of eq. 12, so that the enhancer sees what the others leave."""
    wanted: dict[type[Rule], object] = {
        WordBan: plan.never,
        AntiLM: plan.anti_lm_weight,
        Repetition: plan.repetition,
        Enhancer: plan.alpha and plan.related,
        Echo: plan.echo,
        EarlierTurns: plan.earlier_turns,
        ShortReply: plan.short_reply,
        VariedOpening: plan.varied_words,
        Branch: plan.branch,
    }
    return [rule for rule, is_wanted in wanted.items() if is_wanted]


class Steering:
    """A plan, spelled in one tokenizer's tokens. Any number of replies can start from it."""

    def __init__(self, plan: Plan, tokenizer: Any) -> None:
        self.plan, self._vocabulary = plan, Vocabulary.of(tokenizer)
        self.rules = [rule(plan, self._vocabulary) for rule in rules_of(plan)]

    def start(self, prompt: Sequence[int]) -> Draft:
        begun = self.plan.begun
        draft = Draft.start(self.plan, self._vocabulary, self.rules, prompt[: len(prompt) - len(begun)])
        return replace(draft.after(begun), written=()) if begun else draft


def steer(drafts: Sequence[Draft], scores: Sequence[Scores], groups: Sequence[int] = ()) -> None:
    """Change each draft's scores in place. Those with the same number in `groups` are the beams of one prompt."""
    originals = [own.values for own in scores]
    try:
        for draft, own in zip(drafts, scores, strict=True):
            if (missing := len(draft.vocabulary.tokens) - len(own.values)) > 0:  # markers that the model cannot write
                own.values = np.pad(own.values, (0, missing), constant_values=-np.inf)
            _apply(draft, own, yielding=False)
        are_exempt = exempt_rows(drafts, [own.top for own in scores], groups or range(len(drafts)))
        for draft, own, is_exempt in zip(drafts, scores, are_exempt, strict=True):
            if not is_exempt:
                _apply(draft, own, yielding=True)
    finally:
        for own, original in zip(scores, originals, strict=True):
            if own.values is not original:
                original[:], own.values = own.values[: len(original)], original


def exempt_rows(drafts: Sequence[Draft], tops: Sequence[int], groups: Sequence[int]) -> list[bool]:
    """Those that are thinking, have turned to code, or with the model's next token may be the start of a refusal.

    Steering waits until they no longer can be, so it never turns one aside. The rows of a group wait together: a
    boost to the other beams would push the refusal out.
    """
    watched = [row for row, draft in enumerate(drafts) if draft.plan.may_decline and not draft.is_exempt]
    waiting = set()
    for language in {drafts[row].plan.language for row in watched}:
        rows = [row for row in watched if drafts[row].plan.language == language]
        openings = [(*drafts[row].tokens[:OPENING_TOKENS], tops[row]) for row in rows]
        found = are_declining(openings, drafts[rows[0]].vocabulary, language)
        waiting |= {groups[row] for row, is_declining in zip(rows, found, strict=True) if is_declining}
    return [draft.is_exempt or groups[row] in waiting for row, draft in enumerate(drafts)]


def _apply(draft: Draft, scores: Scores, yielding: bool) -> None:
    for rule in draft.rules:
        if rule.yields == yielding:
            rule.steer(scores, draft, draft.notes[type(rule)])
