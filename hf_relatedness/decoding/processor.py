"""What the logits processors share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor
from transformers import LogitsProcessor

from hf_relatedness.decoding.raw_logits import RawLogits
from hf_relatedness.decoding.refusals import declining_rows
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import Step, StepTracker
from hf_relatedness.errors import InputError, require_at_least
from hf_relatedness.forms import Form, require_form
from hf_relatedness.index.vocabulary import Vocabulary
from hf_relatedness.intent.wishes import Wishes
from hf_relatedness.scratch import float_copy


class ReplyProcessor(LogitsProcessor, ABC):
    """Changes the scores of the reply, and leaves prompt, padding and thinking out of account.

    In the default form it also leaves a chat model's refusal alone, and stops for good where the reply turns to code
    or JSON.

    An object can be used for one `generate()` after another, but not by two threads at once.
    """

    yields = True  # to code and to refusals

    def __init__(
        self,
        tokenizer: Any,
        form: Form,
        model: Any,
        prompt_length: int | None,
        utterances: int | None = None,
        language: str = "en",
    ) -> None:
        require_form(form)
        if form == "paper" and model is None:
            raise InputError('form="paper" works on raw logits, so it needs model=')
        if prompt_length is not None:
            require_at_least("prompt_length", prompt_length, 1)
        self.form = form
        self.prompt_length = prompt_length  # may be set again between runs
        self.steered_prompts: Tensor | None = None  # [prompts]: if set, the others are left alone
        self.declinable_prompts: Tensor | None = None  # [prompts]: if set, only these are watched for a refusal
        self._language, self._knows_groups = language, utterances is not None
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
        step = self._within_own_prompts(self._tracker.follow(input_ids, self.prompt_length))
        if scores.ended is not None:
            step = step.exempting(scores.ended)
        if self.form == "default" and self.yields:
            step = step.exempting(step.tokens.opens_code[step.reply].any(1))
            step = self._without_refusals(step, scores)
        self._steer(step, scores)

    def obey(self, wishes: Sequence[Wishes]) -> None:
        """One for each prompt."""
        self.steered_prompts = torch.tensor([own.is_chat for own in wishes])
        self.declinable_prompts = torch.tensor([own.is_chat and own.may_be_declined for own in wishes])

    def act(self, step: Step, scores: Scores) -> None:
        """`steer`, for a step that another processor has worked out."""
        self._steer(self._within_own_prompts(step), scores)

    def _without_refusals(self, step: Step, scores: Scores) -> Step:
        watched = self.declinable_prompts
        if not self._tokenizer.chat_template or (watched is not None and not watched.any()):
            return step
        own = step if watched is None else step.only_for(watched)
        return step.exempting(declining_rows(own, scores, self._tokenizer, self._language, self._knows_groups))

    def _within_own_prompts(self, step: Step) -> Step:
        if self.steered_prompts is None:
            return step
        self.steered_prompts = self.steered_prompts.to(step.reply.device)
        return step.only_for(self.steered_prompts)

    @abstractmethod
    def _steer(self, step: Step, scores: Scores) -> None:
        """No score may rise from a ban, and changes are zero in rows that are exempt."""


def insists(step: Step, scores: Scores) -> Tensor:
    """[rows, 1]: whether the top token is a number, a negation, the end, or a name, which no other may replace."""
    table, top = step.tokens, scores.top.clamp(max=step.tokens.blank)
    has_favourite = scores.confidence * scores.values.shape[1] > 1.01  # among equal scores, no token is the top one
    is_name = table.is_capitalised[top] > table.ends_sentence[step.reply[:, -1:]]
    return (table.is_protected[top] | is_name) & has_favourite


@contextmanager
def renormalised_under_beams(scores: Scores) -> Iterator[None]:
    """The papers' formulas give logits, where beam search adds up log-probabilities."""
    total, are_logits = scores.total, scores.are_logits
    yield
    scores.lower((scores.total - total).nan_to_num(0, 0, 0) * ~are_logits)
