"""What the three logits processors share."""

from abc import ABC, abstractmethod
from typing import Any, cast

import torch
from torch import Tensor
from transformers import LogitsProcessor

from hf_relatedness.decoding.raw_logits import RawLogits
from hf_relatedness.decoding.step import Step, StepTracker
from hf_relatedness.errors import InputError, require_at_least
from hf_relatedness.forms import Form, require_form
from hf_relatedness.index.vocabulary import Vocabulary

SURE = 0.5  # a model that gives one token this much probability is sure of it


class ReplyProcessor(LogitsProcessor, ABC):
    """Adds a change to the scores of the reply, and leaves prompt, padding and thinking out of account.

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
        self._tokenizer = tokenizer  # the vocabulary's reference to it is weak
        self._vocabulary = Vocabulary.of(tokenizer)
        self._tracker = StepTracker(self._vocabulary, utterances)
        self._raw_logits = RawLogits.of(model) if form == "paper" else None

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        plain = scores.float()
        with torch.inference_mode():  # cheaper for many small operations; the result is made outside, to stay editable
            step = self._tracker.follow(input_ids, self.prompt_length)
            offset = self._raw_logits.offset(input_ids, plain) if self._raw_logits else None
            change = self._change(step, plain if offset is None else plain + offset)
        if change is None:
            return scores
        steered = plain + change
        if (amount := self._lowering(step, plain, steered, offset)) is not None:
            steered -= amount
            if self._raw_logits:
                self._raw_logits.lowered(amount)
        return cast(torch.FloatTensor, steered.to(scores.dtype))

    @abstractmethod
    def _change(self, step: Step, logits: Tensor) -> Tensor | None:
        """[rows, vocabulary]: what to add. It is finite, so bans hold, and zero in rows that are thinking."""

    def _lowering(self, step: Step, plain: Tensor, steered: Tensor, offset: Tensor | None) -> Tensor | None:
        """[rows, 1]: a constant to take off each row. Only beam search, which compares rows, can tell."""
        return None if offset is None else gained_mass(plain, steered) * (offset != 0)


def gained_mass(plain: Tensor, steered: Tensor) -> Tensor:
    """[rows, 1]: what to take off `steered` for it to be log-probabilities again, if `plain` was."""
    return (steered.logsumexp(-1, keepdim=True) - plain.logsumexp(-1, keepdim=True)).nan_to_num(0, 0, 0)


def top_probability(logits: Tensor) -> Tensor:
    """[rows, 1]."""
    return logits.softmax(-1).amax(-1, keepdim=True).nan_to_num(1)


def without_bans(logits: Tensor) -> Tensor:
    """Zero in place of -inf, for formulas that multiply a logit: 0 × -inf is NaN."""
    return logits.nan_to_num(0, 0, 0)
