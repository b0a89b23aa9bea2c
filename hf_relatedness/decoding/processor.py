"""What the three logits processors share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor
from transformers import LogitsProcessor

from hf_relatedness.decoding.raw_logits import RawLogits
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import Step, StepTracker
from hf_relatedness.errors import InputError, require_at_least
from hf_relatedness.forms import Form, require_form
from hf_relatedness.index.vocabulary import Vocabulary

SURE = 0.5  # a model that gives one token this much probability is sure of it


class ReplyProcessor(LogitsProcessor, ABC):
    """Changes the scores of the reply, and leaves prompt, padding and thinking out of account.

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
        self.only_for: Tensor | None = None  # [prompts], on the device of the ids: if set, which ones it acts on
        self._tokenizer = tokenizer  # the vocabulary's reference to it is weak
        self._vocabulary = Vocabulary.of(tokenizer)
        self._tracker = StepTracker(self._vocabulary, utterances)
        self._raw_logits = RawLogits.of(model) if form == "paper" else None

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        values = scores.to(torch.float32, copy=True)
        steered = Scores(values, self._raw_logits.offset(input_ids, values) if self._raw_logits else None)
        self.steer(input_ids, steered)
        if self._raw_logits and steered.lowered is not None:
            self._raw_logits.lowered(steered.lowered)
        return cast(torch.FloatTensor, steered.result().to(scores.dtype))

    @torch.inference_mode()  # cheaper for many small operations
    def steer(self, input_ids: Tensor, scores: Scores) -> None:
        """`__call__` in place, for a decoding loop that hands one `Scores` to each processor in turn."""
        step = self._tracker.follow(input_ids, self.prompt_length)
        if self.only_for is not None:
            step = replace(
                step, exempt=step.exempt | ~self.only_for.repeat_interleave(len(input_ids) // len(self.only_for))
            )
        self._steer(step, scores)

    @abstractmethod
    def _steer(self, step: Step, scores: Scores) -> None:
        """Changes are finite, so bans hold, and zero in rows that are exempt."""


@contextmanager
def renormalised_under_beams(scores: Scores) -> Iterator[None]:
    """The papers' formulas give logits, where beam search adds up log-probabilities."""
    total, are_logits = scores.total, scores.are_logits
    yield
    scores.lower((scores.total - total).nan_to_num(0, 0, 0) * ~are_logits)
