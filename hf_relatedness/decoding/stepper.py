"""A step of `fast_generate`: the model's scores go into one buffer, and each processor changes them in place."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import MinLengthLogitsProcessor, MinNewTokensLengthLogitsProcessor, SuppressTokensLogitsProcessor

from hf_relatedness.decoding.blocked_scores import BlockedScores
from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.model_rows import ModelRows


class Stepper:
    def __init__(self, rows: ModelRows, processors: list[Any], as_logits: bool) -> None:
        self.rows = rows
        self._processors = processors
        self._as_logits = as_logits
        width = rows.output_layer(rows.states[:1]).shape[1]
        self._scores = BlockedScores(len(rows.states), width, rows.states.device)

    def scores_after(self, ids: Tensor, live: Tensor | None = None) -> BlockedScores:
        """`live` says which rows of `ids` the model still runs. Processors always see them all."""
        scores = self._scores
        scores.fill(self.rows.output_layer, self.rows.states, self._as_logits, live)
        for processor in self._processors:
            if isinstance(processor, ReplyProcessor):
                processor.steer(ids, scores)
            elif (banned := _banned_by(processor, ids.shape[1])) is None:
                scores.replace(partial(processor, ids))
            elif len(banned):
                tokens = banned.to(ids.device).unique().expand(len(ids), -1)
                before = scores.at(tokens)
                scores.add(tokens, torch.full_like(before, -torch.inf), before)
        return scores


def _banned_by(processor: Any, length: int) -> Tensor | None:
    """The tokens that a built-in processor bans, if that is all it does; it would copy every score to do so."""
    if type(processor) is SuppressTokensLogitsProcessor:
        return processor.suppress_tokens
    if type(processor) is MinLengthLogitsProcessor:
        shortest = processor.min_length
    elif type(processor) is MinNewTokensLengthLogitsProcessor:
        shortest = processor.prompt_length_to_skip + processor.min_new_tokens
    else:
        return None
    ends: Tensor = processor.eos_token_id
    return ends if length < shortest else ends[:0]
