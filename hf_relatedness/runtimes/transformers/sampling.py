"""Choosing a token. Temperature, top-k and top-p are one step, which sorts only the tokens that can be drawn."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

_USUAL_NUCLEUS = 512  # tokens


@dataclass(frozen=True)
class Sampler:
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0

    @classmethod
    def taken_from(cls, processors: list[Any]) -> Self:
        """Remove the built-in warpers that end the list, and do their work."""
        settings = {}
        kinds = {"top_p": TopPLogitsWarper, "top_k": TopKLogitsWarper, "temperature": TemperatureLogitsWarper}
        for name, kind in kinds.items():
            if processors and type(last := processors[-1]) is kind:
                if getattr(last, "min_tokens_to_keep", 1) > 1 or getattr(last, "filter_value", -torch.inf) > -torch.inf:
                    break
                settings[name] = getattr(processors.pop(), name)
        return cls(**settings)

    def draw(self, scores: Tensor) -> Tensor:
        """[rows, vocabulary] -> [rows]."""
        tokens = None
        if self.top_k:
            scores, tokens = scores.topk(min(self.top_k, scores.shape[1]))
        chances = (scores / self.temperature).softmax(-1)
        if self.top_p < 1:
            if tokens is None:
                best, tokens = chances.topk(min(_USUAL_NUCLEUS, chances.shape[1]))
                chances, tokens = (best, tokens) if (best.sum(1) >= self.top_p).all() else chances.sort(descending=True)
            chances[:, 1:] *= chances.cumsum(1)[:, :-1] < self.top_p
        places = _places(chances)
        return (places if tokens is None else tokens.gather(1, places))[:, 0]


def best_tokens(scores: Tensor) -> Tensor:
    """[rows, vocabulary] -> [rows]. On a CPU, numpy finds them several times faster."""
    return torch.from_numpy(scores.numpy().argmax(-1)) if scores.is_cpu else scores.argmax(-1)


def _places(chances: Tensor) -> Tensor:
    """`multinomial` takes a random number for every token, which a CPU draws one at a time."""
    if not chances.is_cpu:
        return chances.multinomial(1)
    totals = chances.cumsum(1)
    places = torch.searchsorted(totals, (1 - torch.rand_like(totals[:, -1:])) * totals[:, -1:])
    return places.clamp_(max=chances.shape[1] - 1)
