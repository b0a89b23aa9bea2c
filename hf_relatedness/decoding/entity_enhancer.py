"""Favour words that are related to the utterance (Aso et al., eq. 6 and 10)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.processor import SURE, ReplyProcessor, gained_mass, without_bans
from hf_relatedness.decoding.related_tokens import Prospects, RelatedTokens
from hf_relatedness.decoding.step import Step
from hf_relatedness.errors import InputError, require_at_least
from hf_relatedness.forms import Form
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.vocabulary import fit
from hf_relatedness.lexicon import is_content
from hf_relatedness.words import split

DEFAULT_ALPHAS = {"default": 6.0, "paper": 0.1}

_RULED_OUT = 8.0  # nats below the top token at which the boost has faded to nothing
_DOUBTFUL = 0.25  # the boost is whole below this top probability, and fades until the model is sure
_INSIST = 30.0  # nats that settle a choice, yet leave a way on when every wanted token is banned
_REWINDABLE_STEPS = 64  # assisted decoding goes back, and only runs on one row


@dataclass
class _Record:
    """What a step did, for the next one to look up the token that was chosen."""

    change: Tensor  # [rows, vocabulary]
    below: Tensor | None = None  # [rows, vocabulary]: score less the top score, before the change
    insisted: Tensor | None = None  # [rows]
    gained: Tensor | None = None  # [rows, 1]


class EntityEnhancer(ReplyProcessor):
    """Boosts the words that `index` relates to each row's utterance. Put it last among the processors.

    The paper multiplies a logit by `1 + alpha · r`, which lowers it where it is negative. The default form adds
    up to `alpha` nats instead, so it does not depend on a constant added to the logits. It also leaves alone
    what the model is sure of or rules out, boosts a word only until it is said, and finishes words that it begins.

    Args:
        utterances: one for each prompt of the batch; beams and return sequences need no repeats.
        alpha: the strength; by default 6 nats, or 0.1 in the paper's form.
        model: needed for `form="paper"`.
        prompt_length: tokens before the reply. Needed only if this object is reused on a prompt that is a prefix
            of its last output.
    """

    def __init__(
        self,
        index: RelatednessIndex,
        tokenizer: Any,
        utterances: str | Sequence[str],
        alpha: float | None = None,
        *,
        form: Form = "default",
        model: Any = None,
        prompt_length: int | None = None,
    ) -> None:
        if not isinstance(index, RelatednessIndex):
            raise InputError(f"index must be a RelatednessIndex, not {type(index).__name__}")
        utterances = [utterances] if isinstance(utterances, str) else list(utterances)
        if not utterances or not all(isinstance(utterance, str) for utterance in utterances):
            raise InputError("utterances must be texts, one for each prompt")
        super().__init__(tokenizer, form, model, prompt_length, len(utterances))
        self.alpha = DEFAULT_ALPHAS[form] if alpha is None else alpha
        require_at_least("alpha", self.alpha, 0)

        scores = index.scores(utterances)
        if form == "default":
            scores.data = (scores.data / index.full_score).clip(max=1)
        self.steers: list[bool] = [bool(self.alpha and total) for total in scores.sum(axis=1)]  # for each utterance
        self._related = RelatedTokens(scores, index.words, self._vocabulary, index.language)
        if form == "default":
            for number, utterance in enumerate(utterances):
                own = list(filter(is_content, dict.fromkeys(split(utterance, index.language))))
                self._related.spare_beginnings_of(number, own, self._vocabulary)
        self._placed_for: tuple[torch.device, int] | None = None
        self._records: dict[int, _Record] = {}  # by the length of the ids

    def _change(self, step: Step, logits: Tensor) -> Tensor | None:
        if not any(self.steers):
            return None
        rows, width = logits.shape
        if self._placed_for != (logits.device, width):
            self._placed_for = logits.device, width
            self._related = self._related.to(step.tokens, width)
            self._protected = fit(self._vocabulary.table.is_protected, width).nonzero()[:, 0].to(logits.device)
            self._changes_word = fit(step.tokens.changes_word, width).float()
            self._records = {}
        prospects = self._related.after(step)
        if self.form == "paper":
            strength = self.alpha * ~step.thinking[:, None]
            record = _Record(strength * prospects.relatedness[:, :width] * without_bans(logits))  # eq. 6, less o
        else:
            record = self._boost(step, logits, prospects)

        length = step.input_ids.shape[1]
        kept = range(length - (_REWINDABLE_STEPS if rows == 1 else 1), length)
        self._records = {at: self._records[at] for at in kept if at in self._records} | {length: record}
        return record.change

    def _boost(self, step: Step, logits: Tensor, prospects: Prospects) -> _Record:
        # The tensors of a vocabulary's width are the cost of a step, so they are few and changed in place.
        below = logits.log_softmax(-1)
        top = below.amax(-1, keepdim=True)
        below.sub_(top).clamp_(min=-_RULED_OUT).nan_to_num_(-_RULED_OUT)  # NaN where every token is banned
        confidence = top.exp().nan_to_num(1)
        doubt = ((SURE - confidence) / (SURE - _DOUBTFUL)).clamp(0, 1)
        has_favourite = confidence * logits.shape[1] > 1.01  # among equal scores, no token is the top one
        protected = (below[:, self._protected] == 0).any(-1, keepdim=True) & has_favourite
        strength = self.alpha * doubt * ~(protected | step.thinking[:, None])  # [rows, 1]

        # change = strength · r · (1 + below / ruled out), and no r for a word that has been said
        wide = prospects.relatedness.scatter_(1, self._related.tokens_of(prospects.said), 0)
        change = wide[:, : logits.shape[1]]
        change.addcmul_(change, below, value=1 / _RULED_OUT).mul_(strength)

        # A token that the boost chose was chosen for a word. Finish that word, and let it grow into no other.
        owed = self._owed(step)
        finished = self._related.is_word(prospects.said[:, -1])
        pieces = prospects.next_pieces
        wanted = (pieces != step.tokens.blank) & (~finished[:, None] | step.tokens.changes_word[pieces])
        wide.scatter_add_(1, pieces, _INSIST * (wanted & owed[:, None]))
        change.addr_((owed & finished).float(), self._changes_word, alpha=-_INSIST)
        return _Record(change, below, insisted=owed & ~finished & wanted.any(-1))

    def _owed(self, step: Step) -> Tensor:
        """[rows]: whether the last token is more the boost's doing than the model's."""
        last = self._previous(step)
        if last is None or last.below is None or last.insisted is None:
            return torch.zeros_like(step.thinking)
        gap, lift = -_chosen(step, last.below), _chosen(step, last.change)
        overtook_or_doubled = (gap > 0) & (lift >= gap.clamp(max=math.log(2)))
        return (overtook_or_doubled | last.insisted[step.parent]) & step.continues

    def _lowering(self, step: Step, plain: Tensor, steered: Tensor, offset: Tensor | None) -> Tensor | None:
        """Eq. 10: beam search adds up what it is given, so each step takes back the boost of the one before.

        Sampling ignores a constant per row, so there is no need to know which of the two is running.
        """
        if step.group == 1:
            return None
        gained = self._records[step.input_ids.shape[1]].gained = gained_mass(plain, steered)
        last = self._previous(step)
        if last is None or last.gained is None:
            return gained
        return gained + (_chosen(step, last.change)[:, None] - last.gained[step.parent]) * step.continues

    def _previous(self, step: Step) -> _Record | None:
        last = self._records.get(step.input_ids.shape[1] - 1)
        return last if last is not None and len(last.change) == len(step.input_ids) else None


def _chosen(step: Step, values: Tensor) -> Tensor:
    """[rows]: the previous step's value for the token that each row went on with."""
    return values[step.parent, step.input_ids[:, -1].clamp(0, values.shape[1] - 1)]
