"""The output layer and its cross-entropy in one step, which is nearly all the cost of training.

Logits exist only for a slice of tokens at a time, in a buffer that is kept, and their gradient is spent at once.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hf_relatedness.seq2seq.scratch import scratch

_SLICE_BYTES = {"cpu": 48 * 2**20}  # beyond this, the CPU's cache gains nothing more
_ACCELERATOR_SLICE_BYTES = 2**30
_ROW_MULTIPLE = 32  # few distinct shapes: the CPU's matrix library compiles a kernel for each


def summed_cross_entropy(states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """`cross_entropy(linear(states, weight, bias), targets, reduction="sum")`, following autocast.

    states [tokens, hidden], weight [vocabulary, hidden], bias [vocabulary], targets [tokens].
    """
    device = states.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
    with torch.autocast(device, enabled=False):
        inputs = states, weight, bias, targets, dtype, torch.is_grad_enabled()
        loss: Tensor = _SummedCrossEntropy.apply(*inputs)  # type: ignore[no-untyped-call]
    return loss


class _SummedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, dtype: torch.dtype, learns: bool
    ) -> Tensor:
        tokens, hidden = states.shape
        # The bias is one more column of the weights, against a column of ones; a further one holds what rounding
        # took off it. Rows of zeros fill the last slice, and reach no gradient.
        rounded = bias.to(dtype)
        matrix = torch.cat([weight.to(dtype), rounded[:, None], (bias - rounded).to(dtype)[:, None]], dim=1)
        inputs = torch.nn.functional.pad(states.to(dtype), (0, 2), value=1)
        inputs = torch.nn.functional.pad(inputs, (0, 0, 0, -tokens % _ROW_MULTIPLE))
        buffer = scratch((_slice_rows(matrix), len(matrix)), matrix)

        loss = states.new_zeros((), dtype=torch.promote_types(dtype, torch.float32))
        state_grads, matrix_grad = [], matrix.new_zeros(matrix.T.shape if learns else 0)
        for start in range(0, tokens, len(buffer)):
            rows, wanted = inputs[start : start + len(buffer)], targets[start : start + len(buffer)]
            places = torch.arange(len(wanted), device=wanted.device), wanted  # `scatter_` would copy a bfloat16 slice
            logits = torch.mm(rows, matrix.T, out=buffer[: len(rows)])
            probabilities = torch.softmax(logits, -1, out=logits)
            right = probabilities[places].to(loss.dtype)
            underflown = right < torch.finfo(dtype).tiny
            loss -= right.masked_fill(underflown, 1).log().sum()
            if underflown.any():
                again = (rows[: len(wanted)][underflown] @ matrix.T).to(loss.dtype)
                loss += torch.nn.functional.cross_entropy(again, wanted[underflown], reduction="sum")
            if learns:
                probabilities[places] -= 1  # now the logits' gradient
                state_grads.append(probabilities @ matrix[:, :hidden])
                matrix_grad.addmm_(rows.T, probabilities)  # transposed, so that the large factor need not be
        if learns:
            state_grad = torch.cat(state_grads)[:tokens] if tokens else torch.zeros_like(states)
            ctx.save_for_backward(state_grad.to(states.dtype), matrix_grad)
            ctx.weight_dtype = weight.dtype
        return loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        state_grad, matrix_grad = ctx.saved_tensors
        weight_grad, bias_grad = (
            part.contiguous().to(ctx.weight_dtype, copy=True).mul_(scale)
            for part in (matrix_grad[:-2].T, matrix_grad[-2])
        )
        return state_grad * scale, weight_grad, bias_grad, None, None, None


def _slice_rows(matrix: Tensor) -> int:
    budget = _SLICE_BYTES.get(matrix.device.type, _ACCELERATOR_SLICE_BYTES)
    rows = min(4096, budget // (len(matrix) * matrix.element_size()))
    return max(1, rows // _ROW_MULTIPLE) * _ROW_MULTIPLE
