"""peft's layers with fewer passes over memory, for the time of training. They compute the same.

peft copies the whole embedding matrix at each call and takes a gradient of it, in order to train a few of its rows;
and its LoRA layer goes over its inputs and outputs several times, in float32.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.tuners import lora
from peft.tuners.trainable_tokens import TrainableTokensLayer
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


@contextmanager
def quick_layers(model: nn.Module) -> Iterator[None]:
    changed: dict[nn.Module, Any] = {}
    for layer in model.modules():
        if type(layer) is lora.Linear and _is_plain_lora(layer):
            changed[layer] = _lora
        elif isinstance(layer, TrainableTokensLayer) and len(layer.active_adapters) == 1 and not layer.merged:
            forward = {nn.Embedding: _look_up, nn.Linear: _project}.get(type(layer.base_layer))
            changed |= {layer: forward} if forward else {}
    for layer, forward in changed.items():
        layer.forward = partial(forward, layer)
    try:
        yield
    finally:
        for layer in changed:
            del layer.forward


def _is_plain_lora(layer: Any) -> bool:
    names = layer.active_adapters
    if len(names) != 1 or names[0] not in layer.lora_A or layer.lora_variant or layer.merged or layer.disable_adapters:
        return False
    is_frozen = not any(weight.requires_grad for weight in layer.base_layer.parameters())
    is_bare = isinstance(layer.lora_dropout[names[0]], nn.Identity) and layer.lora_B[names[0]].bias is None
    return is_frozen and is_bare and type(layer.base_layer) is nn.Linear


def _lora(layer: Any, inputs: Tensor) -> Tensor:
    (name,), base = layer.active_adapters, layer.base_layer
    parts = base.weight, base.bias, layer.lora_A[name].weight, layer.lora_B[name].weight, layer.scaling[name]
    with torch.autocast(inputs.device.type, enabled=False):
        outputs: Tensor = _Lora.apply(inputs.flatten(0, -2).to(base.weight.dtype), *parts)  # type: ignore[no-untyped-call]
    return outputs.view(*inputs.shape[:-1], -1)


class _Lora(torch.autograd.Function):
    """`x Wᵀ + scale · x Aᵀ Bᵀ`, with each sum made inside a matrix product."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, a: Tensor, b: Tensor, scale: float) -> Tensor:
        ctx.dtype, ctx.scale = a.dtype, scale
        a, b = a.to(x.dtype), (b * scale).to(x.dtype)
        narrow = x @ a.T  # [tokens, rank]
        ctx.save_for_backward(x, weight, a, b, narrow)
        return nn.functional.linear(x, weight, bias).addmm_(narrow, b.T)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, a, b, narrow = ctx.saved_tensors
        narrow_grad = grad @ b
        x_grad = (grad @ weight).addmm_(narrow_grad, a) if ctx.needs_input_grad[0] else None
        a_grad, b_grad = (narrow_grad.T @ x).to(ctx.dtype), (narrow.T @ grad).to(ctx.dtype).T * ctx.scale
        return x_grad, None, None, a_grad, b_grad, None


def _rows(layer: Any) -> tuple[Tensor, Tensor]:
    (name,), weight = layer.active_adapters, layer.base_layer.weight
    return torch.tensor(layer.token_indices[name], device=weight.device), layer.trainable_tokens_delta[name].to(weight)


def _look_up(layer: Any, ids: Tensor) -> Tensor:
    tokens, rows = _rows(layer)
    is_trained, row = (ids[..., None] == tokens).max(-1)
    return torch.where(is_trained[..., None], rows[row], layer.base_layer(ids))


def _project(layer: Any, states: Tensor) -> Tensor:
    (tokens, rows), bias = _rows(layer), layer.base_layer.bias
    logits: Tensor = layer.base_layer(states)
    return logits.index_copy_(-1, tokens, nn.functional.linear(states, rows, None if bias is None else bias[tokens]))
