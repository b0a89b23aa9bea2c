"""Draw a reply's first words by lot. Under greedy search, a speaker's commonest opening would begin every reply."""

import zlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.shortcuts import surely_none
from hf_relatedness.decoding.step import Step, for_each_row

_CHOICES = 24
_TEMPERATURE = 1.3  # on other talk than it was trained on, a model favours its commonest openings
_PRIME = 2**31 - 1


class VariedOpening(ReplyProcessor):
    """Adds Gumbel noise to the likeliest tokens, which makes the top one a sample of them.

    The noise is a hash of the row's text in `lots`, so a reply depends on neither its batch nor a random state.
    """

    def __init__(self, tokenizer: Any, lots: Sequence[str], words: int) -> None:
        super().__init__(tokenizer, "default", None, None, len(lots))
        self.words = words
        self._seeds = torch.tensor([[zlib.crc32(lot.encode()) % _PRIME] for lot in lots])

    def _steer(self, step: Step, scores: Scores) -> None:
        is_early = step.is_within(self.words)[:, None] & ~step.exempt[:, None]
        if surely_none(is_early):
            return
        self._seeds = self._seeds.to(step.reply.device)
        values, tokens = scores.values.topk(min(_CHOICES, scores.values.shape[1]))
        place = (step.reply != step.tokens.blank).sum(1, keepdim=True)
        uniform = (_mixed(_mixed(for_each_row(self._seeds, step.group) + place) + tokens).float() + 0.5) / _PRIME
        noise = -(-uniform.clamp(max=1 - 1e-6).log()).log()
        scores.add(tokens, _TEMPERATURE * (noise - noise.amin(1, keepdim=True)) * is_early * values.isfinite())


def _mixed(numbers: Tensor) -> Tensor:
    for _ in range(3):
        numbers = (numbers ^ (numbers >> 15)) % _PRIME * 1_103_515_245 % _PRIME
    return numbers
