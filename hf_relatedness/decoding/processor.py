"""The base of a logits processor that is written with tensors, for transformers alone. A `Rule` runs on any engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from hf_relatedness.base.errors import InputError, require_at_least
from hf_relatedness.base.forms import Form, require_form
from hf_relatedness.decoding.draft import Draft
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.run_tracker import Ids, RunTracker
from hf_relatedness.decoding.steering import Steering, exempt_rows
from hf_relatedness.models.raw_logits import RawLogits


@dataclass
class BatchScores:
    values: Tensor  # [rows, vocabulary], changed in place
    offset: Tensor | None = None  # [rows, 1]: logits less values, where the paper's form needs them; kept up to date
    rows: Sequence[int] | None = None  # those of the step that the values are for, if some have ended

    def add(self, tokens: Tensor, amounts: Tensor) -> None:
        """Change a few tokens [rows, any] of each row."""
        self.values.scatter_add_(1, tokens, amounts.to(self.values))


@dataclass
class Step:
    input_ids: Tensor  # [rows, length]
    drafts: list[Draft]
    group: int  # adjacent rows that answer one utterance: its beams or return sequences
    parent: Tensor  # [rows]: the row of the step before that each row extends
    continues: bool  # false on the first step of a run, where `parent` means nothing
    scores: Tensor

    @cached_property
    def reply(self) -> Tensor:
        """[rows, any]: each reply's tokens, after at least one blank. A blank is the length of the tokenizer."""
        blank, width = len(self.drafts[0].vocabulary.tokens), 1 + max(len(draft.tokens) for draft in self.drafts)
        return self.input_ids.new_tensor([[blank] * (width - len(own.tokens)) + [*own.tokens] for own in self.drafts])

    @cached_property
    def exempt(self) -> Tensor:
        """[rows]: not to be steered, since the model is thinking, writing code or declining."""
        groups = [row // self.group for row in range(len(self.drafts))]
        found = exempt_rows(self.drafts, self.scores.argmax(-1).tolist(), groups)
        return self.input_ids.new_tensor(found, dtype=torch.bool)

    def is_within(self, words: int) -> Tensor:
        """[rows]: whether the reply has begun fewer words and marks than that."""
        return self.input_ids.new_tensor([draft.is_within(words) for draft in self.drafts], dtype=torch.bool)


def for_any_message(form: Form, tokenizer: Any) -> Plan:
    """For a processor that is told no conversation, and so watches each of a chat model's replies for a refusal."""
    return Plan(form, may_decline=form == "default" and bool(tokenizer.chat_template))


def require_model(form: Form, model: Any) -> None:
    require_form(form)
    if form == "paper" and model is None:
        raise InputError('form="paper" works on raw logits, so it needs model=')


class ReplyProcessor(LogitsProcessor, ABC):
    """Changes the scores of the reply, and leaves prompt, padding and thinking out of account.

    An object can be used for one `generate()` after another, but not by two threads at once.
    """

    def __init__(self, tokenizer: Any, form: Form, model: Any, prompt_length: int | None) -> None:
        require_model(form, model)
        if prompt_length is not None:
            require_at_least("prompt_length", prompt_length, 1)
        self.form = form
        self.prompt_length = prompt_length  # may be set again between runs
        self._tokenizer = tokenizer  # the vocabulary's reference to it is weak
        self._raw_logits = RawLogits.of(model) if form == "paper" else None
        self._tracker = RunTracker()

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        # numpy asks the system for huge pages, which come in ten times as fast.
        room = (
            torch.from_numpy(np.empty(scores.shape, np.float32)) if scores.is_cpu else torch.empty_like(scores).float()
        )
        values = room.copy_(scores.detach())
        offset = self._raw_logits.offset(input_ids, values) if self._raw_logits else None
        self.steer(input_ids, BatchScores(values, offset))
        return cast(torch.FloatTensor, values.to(scores.dtype))

    def steer(self, input_ids: Tensor, scores: BatchScores) -> None:
        """`__call__` in place."""
        tracker = self._tracker
        drafts = tracker.follow(input_ids.cpu().numpy(), self._steerings, self.prompt_length)
        parent = input_ids.new_tensor(tracker.parents or range(len(drafts)))
        self._steer(Step(input_ids, drafts, tracker.group, parent, bool(tracker.parents), scores.values), scores)

    def _steerings(self, prompts: Ids) -> Sequence[Steering]:
        """As a run starts: one for each group of rows."""
        return [Steering(for_any_message(self.form, self._tokenizer), self._tokenizer)] * len(prompts)

    @abstractmethod
    def _steer(self, step: Step, scores: BatchScores) -> None:
        """No score may rise from a ban, and changes are zero in rows that are exempt."""
