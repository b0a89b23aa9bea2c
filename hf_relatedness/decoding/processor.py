"""What the three logits processors share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor
from transformers import LogitsProcessor

from hf_relatedness.decoding.raw_logits import RawLogits
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import SURE, Step, StepTracker, for_each_row, group_size
from hf_relatedness.errors import InputError, require_at_least
from hf_relatedness.forms import Form, require_form
from hf_relatedness.index.vocabulary import Vocabulary
from hf_relatedness.intent import Intent
from hf_relatedness.scratch import float_copy

_SURE_FROM = {Intent.CHAT: SURE, Intent.ANSWER: 0.5, Intent.EXACT: 0.0}


class ReplyProcessor(LogitsProcessor, ABC):
    """Changes the scores of the reply, and leaves prompt, padding and thinking out of account.

    In the default form it also stops for good where the reply turns to code or JSON.

    An object can be used for one `generate()` after another, but not by two threads at once.
    """

    def __init__(
        self, tokenizer: Any, form: Form, model: Any, prompt_length: int | None, utterances: int | None = None
    ) -> None:
        require_form(form)
        if form == "paper" and model is None:
            raise InputError('form="paper" works on raw logits, so it needs model=')
        if prompt_length is not None:
            require_at_least("prompt_length", prompt_length, 1)
        self.form = form
        self.prompt_length = prompt_length  # may be set again between runs
        self.sure_from: Tensor | None = None  # [prompts]: if set, each one's `Step.sure`; at zero it is left alone
        self._tokenizer = tokenizer  # the vocabulary's reference to it is weak
        self._vocabulary = Vocabulary.of(tokenizer)
        self._tracker = StepTracker(self._vocabulary, utterances)
        self._raw_logits = RawLogits.of(model) if form == "paper" else None

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        values = float_copy(scores)
        steered = Scores(values, self._raw_logits.offset(input_ids, values) if self._raw_logits else None)
        self.steer(input_ids, steered)
        if self._raw_logits and steered.lowered is not None:
            self._raw_logits.lowered(steered.lowered)
        return cast(torch.FloatTensor, steered.result().to(scores.dtype))

    @torch.inference_mode()  # cheaper for many small operations
    def steer(self, input_ids: Tensor, scores: Scores) -> None:
        """`__call__` in place, for a decoding loop that hands one `Scores` to each processor in turn."""
        step = self._tracker.follow(input_ids, self.prompt_length)
        sure, exempt = step.sure, step.exempt
        if self.sure_from is not None:
            self.sure_from = self.sure_from.to(input_ids.device)
            sure = for_each_row(self.sure_from, group_size(len(input_ids), len(self.sure_from)))[:, None]
            exempt = exempt | (sure[:, 0] == 0)
        if scores.ended is not None:
            exempt = exempt | scores.ended
        if self.form == "default":
            exempt = exempt | step.tokens.opens_code.take(step.reply).any(1)
        self._steer(step._replace(sure=sure, exempt=exempt), scores)

    @abstractmethod
    def _steer(self, step: Step, scores: Scores) -> None:
        """Changes are finite, so bans hold, and zero in rows that are exempt."""


def sure_from(intents: Sequence[Intent], only: Intent | None = None) -> Tensor:
    """A processor's `sure_from` for messages with these intents; with `only`, it leaves the others alone."""
    return torch.tensor([_SURE_FROM[intent] * (only in (None, intent)) for intent in intents], dtype=torch.float32)


def insists(step: Step, scores: Scores) -> Tensor:
    """[rows, 1]: whether the top token is a number, a negation, the end, or a name, which no other may replace."""
    table, top = step.tokens, scores.top.clamp(max=step.tokens.blank)
    has_favourite = scores.confidence * scores.values.shape[1] > 1.01  # among equal scores, no token is the top one
    is_name = table.is_capitalised.take(top) > table.ends_sentence.take(step.reply[:, -1:])
    return (table.is_protected.take(top) | is_name) & has_favourite


@contextmanager
def renormalised_under_beams(scores: Scores) -> Iterator[None]:
    """The papers' formulas give logits, where beam search adds up log-probabilities."""
    total, are_logits = scores.total, scores.are_logits
    yield
    scores.lower((scores.total - total).nan_to_num(0, 0, 0) * ~are_logits)
