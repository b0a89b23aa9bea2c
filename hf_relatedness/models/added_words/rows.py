"""Rows for new tokens in a model's input and output layers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn


def is_tied(model: Any) -> bool:
    """By the tensors themselves: flan-t5's config says so, and they are not."""
    return model.get_output_embeddings().weight is model.get_input_embeddings().weight


def row_count(model: Any) -> int:
    return len(model.get_input_embeddings().weight)


def input_layers(model: Any) -> dict[str, nn.Embedding]:
    """By name. An encoder and a decoder may each have their own, on one tensor."""
    weight = model.get_input_embeddings().weight
    layers = model.named_modules()
    return {name: layer for name, layer in layers if isinstance(layer, nn.Embedding) and layer.weight is weight}


@torch.no_grad()
def start_rows(model: Any, pieces: Mapping[int, Sequence[int]], share_out: bool) -> None:
    """Start each token as the mean of its old pieces, growing the layers if they have too few rows.

    Its logit is then the mean of theirs, which takes almost no probability from other tokens. The layers get new
    tensors, so another model that shares the old ones is not changed. With `share_out`, the new tokens divide
    among them the probability of the one unknown token that they all were.
    """
    if not pieces:
        return
    size, head = max(row_count(model), max(pieces) + 1), model.get_output_embeddings()

    def started(old: nn.Parameter, lowered: float = 0.0) -> nn.Parameter:
        new = torch.cat([old, old.new_zeros(size - len(old), *old.shape[1:])])
        new[list(pieces)] = torch.stack([old[list(own)].float().mean(0) - lowered for own in pieces.values()]).to(new)
        return nn.Parameter(new, old.requires_grad)

    inputs = started(model.get_input_embeddings().weight)
    outputs = inputs if is_tied(model) else started(head.weight)
    for layer in input_layers(model).values():
        layer.weight, layer.num_embeddings = inputs, size
    head.weight, head.out_features = outputs, size
    if head.bias is not None:
        head.bias = started(head.bias, math.log(len(pieces)) * share_out)
    if hasattr(model, "final_logits_bias"):  # BART and its kin
        model.final_logits_bias = nn.functional.pad(
            model.final_logits_bias, (0, size - model.final_logits_bias.shape[1])
        )
    model.config.get_text_config().vocab_size = model.vocab_size = size
