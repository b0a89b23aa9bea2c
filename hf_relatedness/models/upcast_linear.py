"""Frozen weights that stay in 16 bits and are used in 32, for a CPU without bfloat16: half the memory, as quick."""

from typing import Any

import torch
from torch import Tensor, nn

_PART = 2**20  # weights that are converted at a time, and stay in the cache


class _Product(torch.autograd.Function):
    """Autograd's own would keep the converted weights for the backward pass."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.parts = weight.split(max(1, _PART // weight.shape[1]))
        return torch.cat([inputs @ part.float().T for part in context.parts], 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total = gradient.new_zeros(len(gradient), context.parts[0].shape[1])
        for own, part in zip(gradient.split(len(context.parts[0]), 1), context.parts, strict=True):
            total.addmm_(own, part.float())
        return total, None


class UpcastLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        flat = _Product.apply(input.flatten(0, -2).float(), self.weight)  # type: ignore[no-untyped-call]
        product: Tensor = flat.unflatten(0, input.shape[:-1])
        return product if self.bias is None else product + self.bias


def compute_in_float32(model: Any) -> None:
    """The linear layers keep their weights as they are, but for the output layer; all else becomes float32."""
    head, kept = model.get_output_embeddings(), set()
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and layer is not head and layer.weight.dtype != torch.float32:
            own = UpcastLinear(layer.in_features, layer.out_features, device="meta").train(layer.training)
            own.weight, own.bias = layer.weight.requires_grad_(False), layer.bias
            model.set_submodule(name, own)
            kept.add(id(own.weight))
    for tensor in (*model.parameters(), *model.buffers()):
        if id(tensor) not in kept and tensor.is_floating_point():
            tensor.data = tensor.data.float()
