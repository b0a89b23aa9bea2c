"""Favour words that are related to the utterance (Aso et al., eq. 6)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.related_tokens import RelatedTokens
from hf_relatedness.decoding.scores import SURE, Floats, Scores
from hf_relatedness.tokens.spelling import own_tokens
from hf_relatedness.tokens.vocabulary import Vocabulary

_RULED_OUT = 10.0  # nats below the top token from which a word gets nothing
_TELLING_LIFT = math.log(1.5)  # a sampled token with less was probably the model's own choice
_LIKELY = 0.1
_HAS_A_WORD_IN_MIND = 0.5
_FORCE = 30.0  # nats that settle a choice, yet leave a way on when every wanted token is banned


class _Boost(NamedTuple):
    """What a step did, for the next one to look up the token that was chosen."""

    lift: Floats  # [slots]
    below: Floats | None = None  # [slots]: score less the top score, before the lift
    confidence: float = 0.0
    closed_word: bool = False  # the word could not grow
    forced_word: bool = False  # the word had to go on


@dataclass(slots=True)
class Progress:
    said: list[int] = field(default_factory=list)  # the slots of the related words that the reply holds
    ends_word: bool = False  # whether the last token completed one
    following: Mapping[int, float] = field(default_factory=dict)  # the tokens that go on with one that has been begun
    was_boosted: bool = False  # whether the last token is more the boost's doing than the model's
    was_likely: bool = False  # whether the model would often have chosen it anyway
    last_gain: float = 0.0  # what the boost added to its log-probability
    boost: _Boost | None = None  # of the step after it
    total_gain: float = 0.0  # what that step added to the log-sum-exp


class Enhancer(Rule):
    """The paper multiplies a logit by `1 + alpha · r`, which lowers it where it is negative.

    The default form adds about `alpha` nats instead, so it does not depend on a constant added to the logits. It boosts
    a word only until it is said, and finishes words that it begins. It replaces nothing that the model is sure of, no
    protected token, and no word of the utterance.
    """

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        whole, fragments = own_tokens(plan.message if plan.form == "default" else "", vocabulary, plan.language)
        self._own = whole | fragments
        # A model that finds "Se" likely after a question on Seattle is not about to say "Seafood".
        self._related = RelatedTokens(plan.related, vocabulary, plan.language, never_first=fragments)

    def note(self, before: Progress | None, draft: Draft) -> Progress:
        if before is None:
            return Progress()
        related, now = self._related, Progress(before.said)
        word = None
        for run in filter(None, draft.runs):  # the longest match stays
            word, now.following = related.words.get(run, word), related.next_tokens.get(run, now.following)
        if word:
            now.said, now.ends_word = before.said + related.slots_of(word), True
        if boost := before.boost:
            slot = related.slots.get(draft.tokens[-1])
            lift = (0 if slot is None else boost.lift.item(slot)) - _FORCE * (
                boost.closed_word * draft.last.changes_word
            )
            below = 0 if slot is None or boost.below is None else boost.below.item(slot)
            now.was_boosted = boost.forced_word or (below < 0 and lift >= _TELLING_LIFT)
            now.was_likely = not boost.forced_word and math.exp(below) * boost.confidence >= _LIKELY
            now.last_gain = lift - before.total_gain
        return now

    def steer(self, scores: Scores, draft: Draft, note: Progress) -> None:
        if math.isfinite(total := scores.total):
            note.boost = (self._eq_6 if draft.plan.form == "paper" else self._boost)(scores, draft, note)
            note.total_gain = scores.total - total if scores.has_rivals else 0

    def _eq_6(self, scores: Scores, draft: Draft, note: Progress) -> _Boost:
        tokens, relatedness = self._related.tokens, self._related.relatedness(draft.last.leaves_open, note.following)
        scores.add(tokens, lift := draft.plan.alpha * relatedness * scores.logits_at(tokens))
        return _Boost(lift)

    def _boost(self, scores: Scores, draft: Draft, note: Progress) -> _Boost | None:
        related, vocabulary, confidence = self._related, draft.vocabulary, scores.confidence
        doubt = min(1.0, max(0.0, 2 - 2 * confidence / SURE))
        wants_own = scores.top in self._own and confidence * len(scores.values) > 2  # twice an even share
        strength = 0 if wants_own or draft.is_protected(scores) else draft.plan.alpha * doubt
        if note.ends_word or not draft.tokens:  # related words end to end make a list, and a first one a paraphrase
            strength /= 2
        # A token that the boost chose was chosen for a word. Finish that word, and let it grow into no other.
        # But a model that found the token likely, and is sure how it goes on, had a word in mind: "B" + "iscuit".
        must_finish = note.was_boosted and not (note.was_likely and confidence >= _HAS_A_WORD_IN_MIND)
        if not (strength or must_finish):
            return None

        # lift = strength · r, with no r for a word that has been said or that the model rules out
        below = scores.values[related.tokens] - scores.peak
        lift = related.relatedness(draft.last.leaves_open, note.following)
        lift *= (below > -_RULED_OUT) * np.float32(strength)
        if note.said:
            lift[note.said] = 0
        following = note.following if must_finish else ()
        forced = [related.slots[token] for token in following if not note.ends_word or vocabulary[token].changes_word]
        if forced:
            lift[forced] += _FORCE
        scores.add(related.tokens, lift)
        closes = must_finish and note.ends_word
        if closes and vocabulary.has_pieces:
            scores.add(vocabulary.word_changers, -_FORCE)
        return _Boost(lift, below, confidence, closes, bool(forced) and not note.ends_word)
