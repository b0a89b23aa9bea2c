"""Favour words that are related to the utterance (Aso et al., eq. 6 and 10)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hf_relatedness.chats import Chat, History, one_for_each_prompt
from hf_relatedness.decoding.own_tokens import is_among, own_tokens, own_words
from hf_relatedness.decoding.processor import ReplyProcessor, insists
from hf_relatedness.decoding.related_tokens import Prospects, RelatedTokens
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.shortcuts import surely_none
from hf_relatedness.decoding.step import SURE, Step, for_each_row
from hf_relatedness.decoding.word_ban import WordBan
from hf_relatedness.errors import InputError
from hf_relatedness.forms import Form
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.subject import Leaning, Subjects
from hf_relatedness.index.vocabulary import fit
from hf_relatedness.intent.wishes import Wishes, wishes_of
from hf_relatedness.strength import alpha_of

_RULED_OUT = 10.0  # nats below the top token from which a word gets nothing
_TELLING_LIFT = math.log(1.5)  # a sampled token with less was probably the model's own choice
_LIKELY = 0.1
_HAS_A_WORD_IN_MIND = 0.5
_INSIST = 30.0  # nats that settle a choice, yet leave a way on when every wanted token is banned
_REWINDABLE_STEPS = 64  # assisted decoding goes back, and only runs on one row


class _Completion(NamedTuple):
    """What the default form keeps of a step, to finish the words that it begins."""

    below: Tensor  # [rows, slots]: score less the top score, before the lift
    confidence: Tensor  # [rows, 1], as are the rest
    closed: Tensor  # the word could not grow
    insisted: Tensor  # the word had to go on


class _Record(NamedTuple):
    """What a step did, for the next one to look up the token that was chosen."""

    prospects: Prospects
    lift: Tensor  # [rows, slots]
    completion: _Completion | None = None
    gained: Tensor | None = None  # [rows, 1]: what the row's log-sum-exp rose by


class _Choice(NamedTuple):
    """The last token of each row; all are [rows, 1]."""

    boost: Tensor  # what the enhancer added to its log-probability
    owed: Tensor  # whether it is more the boost's doing than the model's
    was_likely: Tensor  # whether the model would often have chosen it anyway


class EntityEnhancer(ReplyProcessor):
    """Boosts the words that `index` relates to each row's utterance.

    The paper multiplies a logit by `1 + alpha · r`, which lowers it where it is negative. The default form adds
    about `alpha` nats instead, so it does not depend on a constant added to the logits. It boosts a word only until
    it is said, and finishes words that it begins. It replaces nothing that the model is sure of, no number, name or
    negation, and no word of the utterance. It leaves alone a task, a request that may be declined, and whatever
    the user has ruled out.

    Args:
        utterances: one for each prompt of the batch; beams and return sequences need no repeats. In a conversation,
            each may be its role/content messages, with the system prompt, or the list of the user's so far.
        alpha: the strength; by default 4.5 nats, or 0.1 in the paper's form.
        model: needed for `form="paper"`.
        topics, never, allow_offensive: words to lean toward in every reply, words that no reply may hold, and whether
            slurs and obscenities may be boosted.
        prompt_length: tokens before the reply. Needed only if this object is reused on a prompt that is a prefix
            of its last output.
    """

    def __init__(
        self,
        index: RelatednessIndex,
        tokenizer: Any,
        utterances: History | Sequence[History | Chat],
        alpha: float | None = None,
        *,
        form: Form = "default",
        model: Any = None,
        topics: Sequence[str] = (),
        never: Sequence[str] = (),
        allow_offensive: bool = False,
        prompt_length: int | None = None,
    ) -> None:
        if not isinstance(index, RelatednessIndex):
            raise InputError(f"index must be a RelatednessIndex, not {type(index).__name__}")
        chats = one_for_each_prompt(utterances)
        super().__init__(tokenizer, form, model, prompt_length, len(chats), index.language)
        self.alpha = alpha_of(alpha=alpha, form=form)
        leaning, wishes = Leaning(topics, never, allow_offensive), wishes_of(chats, tokenizer, index.language, form)
        self._ban = WordBan(tokenizer, leaning.never) if leaning.never else None

        conversations, negated = [chat.messages for chat in chats], [own.negated for own in wishes]
        scores, words = Subjects(index.in_form(form), form, leaning).scores(conversations, negated)
        latest = [messages[-1] for messages in conversations]
        has_any = (scores.sum(axis=1) > 0).tolist()
        # With nothing to boost, a reply is to be exactly the model's own.
        self.wishes = [own if has else Wishes(False) for own, has in zip(wishes, has_any, strict=True)]
        self.obey(self.wishes)
        self._has_work = any(own.is_chat for own in self.wishes)
        own: list[list[str]] = []
        if form == "default":
            own = list(map(own_words, latest))
            self._own = own_tokens(own, self._vocabulary)
        self._related = RelatedTokens(scores, words, self._vocabulary, index.language, own)
        self._placed_for: tuple[torch.device, int] | None = None
        self._records: dict[int, _Record | None] = {}  # by the length of the ids; None where nothing changed

    def steer(self, input_ids: Tensor, scores: Scores) -> None:
        if self._ban:
            self._ban.prompt_length = self.prompt_length
            self._ban.steer(input_ids, scores)
        super().steer(input_ids, scores)

    def _steer(self, step: Step, scores: Scores) -> None:
        if not (self.alpha and self._has_work):
            return
        device, width = scores.values.device, scores.values.shape[1]
        if self._placed_for != (device, width):
            self._placed_for = device, width
            self._related = self._related.placed(device, width)
            if self.form == "default":
                self._own = self._own.to(device)
            self._changes_word = fit(step.tokens.changes_word, width).float()
            self._records = {}
        length, total = step.input_ids.shape[1], scores.total if step.group > 1 else None
        last = self._look_back(step)
        record = self._eq_6(step, scores) if self.form == "paper" else self._boost(step, scores, last)
        if total is not None:
            # Eq. 10: beam search adds up what it is given, so each step takes back the boost of the one before.
            # Sampling ignores a constant per row, so there is no need to know which of the two is running.
            gained = (scores.total - total).nan_to_num(0, 0, 0)
            scores.lower(gained + last.boost)
            record = record and record._replace(gained=gained)
        kept = range(length - (_REWINDABLE_STEPS if len(step.reply) == 1 else 0), length)
        self._records = {at: self._records[at] for at in kept if at in self._records} | {length: record}

    def _eq_6(self, step: Step, scores: Scores) -> _Record:
        prospects = self._related.after(step)
        tokens = prospects.columns
        lift = self.alpha * prospects.relatedness * ~step.exempt[:, None] * scores.logits_at(tokens)
        scores.add(tokens, lift)
        return _Record(prospects, lift)

    def _boost(self, step: Step, scores: Scores, last: _Choice) -> _Record | None:
        top, peak, confidence = scores.top, scores.peak, scores.confidence
        doubt = (2 - 2 * confidence / SURE).nan_to_num_(0).clamp_(0, 1).masked_fill_(step.exempt[:, None], 0)
        if surely_none(doubt.logical_or(last.owed)):
            return None
        is_first = (step.reply == step.tokens.blank).all(1, keepdim=True)  # a related first word often paraphrases
        is_favoured = confidence * scores.values.shape[1] > 2  # twice an even share
        wants_own = is_among(top, for_each_row(self._own, step.group)) & is_favoured
        is_open = ~(insists(step, scores) | wants_own)
        strength = self.alpha * doubt * (1 - is_first / 2) * is_open  # [rows, 1]
        if surely_none(strength.logical_or(last.owed)):
            return None

        # lift = strength · r, with no r for a word that has been said or that the model rules out
        prospects = self._related.after(step)
        tokens = prospects.columns
        before = scores.at(tokens)
        below = (before - peak.nan_to_num(0, 0, 0)).clamp_(min=-_RULED_OUT)
        lift, is_said = prospects.relatedness, self._related.is_word(prospects.said)
        if not surely_none(is_said):
            lift.scatter_(1, prospects.slots_of(self._related.tokens_of(prospects.said)), 0)
        finished = is_said[:, -1:]
        lift.mul_((below + _RULED_OUT).sign_()).mul_(
            strength * (1 - finished / 2)
        )  # related words end to end make a list

        if surely_none(last.owed):
            scores.add(tokens, lift, before, rises=True)
            return _Record(prospects, lift, _Completion(below, confidence, last.owed, last.owed))

        # A token that the boost chose was chosen for a word. Finish that word, and let it grow into no other.
        # But a model that found the token likely, and is sure how it goes on, had a word in mind: "B" + "iscuit".
        owed = last.owed & ~(last.was_likely & (confidence >= _HAS_A_WORD_IN_MIND))
        pieces = prospects.tokens.gather(1, prospects.next_slots)
        wanted = (pieces < min(step.tokens.blank, scores.values.shape[1])) & owed
        wanted &= ~finished | step.tokens.changes_word[pieces]
        scores.add(tokens, lift.scatter_add_(1, prospects.next_slots, _INSIST * wanted.float()), before, rises=True)
        closed = owed & finished
        if self._vocabulary.has_pieces and not surely_none(closed):
            scores.values.addr_(closed[:, 0].float(), self._changes_word, alpha=-_INSIST)
            scores.changed()
        insisted = ~finished & wanted.any(-1, keepdim=True)
        return _Record(prospects, lift, _Completion(below, confidence, closed, insisted))

    def _look_back(self, step: Step) -> _Choice:
        last = self._records.get(step.input_ids.shape[1] - 1)
        owed = was_likely = torch.zeros_like(step.exempt[:, None])
        if last is None or len(last.lift) != len(owed):
            return _Choice(owed.float(), owed, was_likely)
        # Rows of one utterance have the same slots, so a row's own serve for its parent's.
        token = step.input_ids[:, -1:].clamp(0, step.tokens.blank)
        chosen = step.parent[:, None], last.prospects.slots_of(token)
        lift = last.lift[chosen]
        done = last.completion
        if last.gained is None and done and surely_none(lift.logical_or(done.closed | done.insisted)):
            return _Choice(lift, owed, was_likely)  # as after most tokens
        if done is not None:
            below = done.below[chosen]
            confidence, closed, insisted = (part[step.parent] for part in done[1:])
            lift = lift - _INSIST * (closed & step.tokens.changes_word[token])
            lifted = (below < 0) & (lift >= _TELLING_LIFT)
            owed = (lifted | insisted) & step.continues
            was_likely = (below.exp() * confidence >= _LIKELY) & ~insisted
        boost = lift if last.gained is None else lift - last.gained[step.parent]
        return _Choice(boost * step.continues, owed, was_likely)
