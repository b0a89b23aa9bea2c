"""Linear layers for decoding on a CPU, with the same weights and the same results.

MKL's usual product suits many rows. With one it may leave all cores but one idle, and with a few, or with a matrix as
tall as an output layer, it reaches a third to a half of the speed that memory allows. Up to some hundred rows, it is
quicker with the weights on the left. All of this was measured on AMD cores.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from hf_relatedness.pretrained import has_bfloat16

_FEW_ROWS = 200
_LANES = 8  # floats in a vector register
_SMALLEST = 2**16  # weights; below that, choosing costs more than it gains
_TALL = 16  # outputs for each input


@contextmanager
def quick_linear(model: nn.Module) -> Iterator[None]:
    changed = [layer for layer in model.modules() if type(layer) is nn.Linear and _gains(layer)]
    for layer in changed:
        vars(layer)["forward"] = partial(_forward, layer)
    try:
        yield
    finally:
        for layer in changed:
            vars(layer).pop("forward", None)


def packed(layer: nn.Module, rows: int) -> Callable[[Tensor], Tensor]:
    """A copy of a small output layer, laid out for oneDNN once and not at each call; on AMD, over twice as fast."""
    if type(layer) is not nn.Linear or not layer.weight.is_cpu or not torch.backends.mkldnn.is_available():
        return layer
    dtype = layer.weight.dtype
    if dtype != torch.float32 and not (dtype == torch.bfloat16 and has_bfloat16(layer.weight.device)):
        return layer
    return partial(_by_onednn, weight=torch.ops.mkldnn._reorder_linear_weight(layer.weight, rows), bias=layer.bias)


def _gains(layer: nn.Linear) -> bool:
    weight = layer.weight
    is_plain = type(weight) is nn.Parameter and weight.is_contiguous() and "forward" not in vars(layer)
    has_kernels = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= _SMALLEST and is_plain and has_kernels


def _forward(layer: nn.Linear, inputs: Tensor) -> Tensor:
    weight, bias = layer.weight, layer.bias
    outputs, size = weight.shape
    rows, is_tall = inputs.numel() // size, outputs >= _TALL * size
    if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or (rows > _FEW_ROWS and not is_tall):
        return nn.functional.linear(inputs, weight, bias)
    if is_tall:
        return _by_onednn(inputs, weight, bias)
    if rows == 1 and outputs % (threads := torch.get_num_threads()) == 0:  # a part of the weights for each
        product = torch.bmm(weight.view(threads, -1, size), inputs.reshape(1, 1, size).mT.expand(threads, -1, -1))
    else:
        flat = inputs.reshape(rows, size)
        if rows > _LANES and rows % _LANES:  # the rest would be worked out one by one
            flat = nn.functional.pad(flat, (0, 0, 0, -rows % _LANES))
        product = (weight @ flat.T).T[:rows].contiguous()
    product = product.view(*inputs.shape[:-1], outputs)
    return product if bias is None else product.add_(bias)


def _by_onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")
    return outputs
