"""What a model's `forward` takes, and token ids in that shape."""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, DynamicLayer, GenerationMixin, PreTrainedModel

Ids = Sequence[int]


def padded(rows: Sequence[Ids], device: torch.device, side: str = "right", pad: int = 0) -> tuple[Tensor, Tensor]:
    """The ids, and their attention mask."""
    ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], True, -1, side).to(device)
    return ids.masked_fill(ids < 0, pad), (ids >= 0).long()


def attends_freely(model: Any) -> bool:
    """Whether masked tokens inside a prompt change nothing: not so for sliding windows or recurrent layers."""
    if not isinstance(model, PreTrainedModel) or model.config.is_encoder_decoder:
        return False
    if not {cache_argument(model), "position_ids"} <= arguments_of(model.base_model):
        return False
    # A model that prepares its own inputs has rules of its own for positions or the cache.
    prepares: Any = getattr(type(model), "prepare_inputs_for_generation", None)
    if getattr(model, "_is_stateful", False) or prepares is not GenerationMixin.prepare_inputs_for_generation:
        return False
    if "local" in getattr(model.config, "attention_layers", ()):  # GPT-Neo's windows, of which its cache knows nothing
        return False
    return all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)


def cache_argument(model: Any) -> str:
    """Its name differs between versions of transformers, and a model may ignore the wrong one silently."""
    return next((name for name in ("past_key_values", "cache_params") if name in arguments_of(model)), "cache")


def arguments_of(model: Any) -> frozenset[str]:
    return _arguments(type(model).forward)


@cache
def _arguments(forward: Any) -> frozenset[str]:
    return frozenset(inspect.signature(forward).parameters)
