"""`nn.GRU` on a packed batch, with its backward pass written out, for training on a CPU.

There, torch runs a GRU as some thirty small operations a time step and direction. Here both directions go together,
all that does not depend on the step before is done for the whole batch at once, and a step back is three operations.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import PackedSequence

_ROW_MULTIPLE = 64  # few distinct shapes: the CPU's bfloat16 library compiles a kernel for each


def run_packed(
    gru: nn.GRU, packed: PackedSequence, initial: Tensor | None, dropout: Callable[[Tensor], Tensor]
) -> tuple[PackedSequence, Tensor]:
    """As `gru(packed, initial)`. The recurrence keeps the weights' precision; the rest follows autocast."""
    sizes = packed.batch_sizes
    starts = sizes.cumsum(0) - sizes
    lengths = (sizes > torch.arange(int(sizes[0]))[:, None]).sum(1)
    time = torch.arange(len(sizes)).repeat_interleave(sizes)
    row = torch.arange(len(time)) - starts[time]
    mirrored = starts[lengths[row] - 1 - time] + row  # reversed sequences pack into the same steps
    last = starts[lengths - 1] + torch.arange(len(lengths))

    directions = 1 + gru.bidirectional
    if initial is None:
        initial = next(gru.parameters()).new_zeros(gru.num_layers * directions, len(lengths), gru.hidden_size)
    initial = initial[:, packed.sorted_indices]
    inputs, finals = packed.data, []
    for layer in range(gru.num_layers):
        own = slice(layer * directions, (layer + 1) * directions)
        w_input, w_state, b_input, b_state = zip(*gru.all_weights[own], strict=True)
        padded = nn.functional.pad(dropout(inputs) if layer else inputs, (0, 0, 0, -len(time) % _ROW_MULTIPLE))
        gates = [
            nn.functional.linear(padded, weight, bias).index_select(0, order)
            for weight, bias, order in zip(w_input, b_input, (torch.arange(len(time)), mirrored), strict=False)
        ]
        with torch.autocast("cpu", enabled=False):
            states = _Recurrence.apply(  # type: ignore[no-untyped-call]
                torch.stack(gates), initial[own], torch.stack(w_state), torch.stack(b_state), sizes.tolist()
            )
        finals.append(states.index_select(1, last))
        forward, *backward = states.unbind()
        inputs = torch.cat([forward, *(part.index_select(0, mirrored) for part in backward)], -1)
    return packed._replace(data=inputs), torch.cat(finals)[:, packed.unsorted_indices]


class _Recurrence(torch.autograd.Function):
    """r, z = σ(x + hW);  n = tanh(x + r · hW);  h' = n + z · (h − n).  Tensors are [directions, tokens, ...]."""

    @staticmethod
    def forward(ctx: Any, gates: Tensor, initial: Tensor, weight: Tensor, bias: Tensor, sizes: list[int]) -> Tensor:
        hidden, ctx.sizes, ctx.gate_dtype = weight.shape[-1], sizes, gates.dtype
        gates = gates.to(weight.dtype, copy=True)  # overwritten with r, z and n
        states, previous, candidates = (gates.new_empty(*gates.shape[:2], hidden) for _ in range(3))
        state, transposed = initial.to(weight.dtype), weight.transpose(1, 2).contiguous()
        for step, after, before, candidate in zip(
            *(tensor.split(sizes, 1) for tensor in (gates, states, previous, candidates)), strict=True
        ):
            state = before.copy_(state[:, : step.shape[1]])
            from_state = torch.baddbmm(bias[:, None], state, transposed)
            r, z = step[..., :-hidden].add_(from_state[..., :-hidden]).sigmoid_().chunk(2, -1)
            n = step[..., -hidden:].addcmul_(r, candidate.copy_(from_state[..., -hidden:])).tanh_()
            state = torch.lerp(n, state, z, out=after)
        ctx.save_for_backward(gates, previous, candidates, weight)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gates, previous, candidates, weight = ctx.saved_tensors
        r, z, n = gates.chunk(3, -1)
        through_n = torch.addcmul(n.new_ones(()), n, n, value=-1).mul_(1 - z)
        # dh' / d(hW), for each gate: multiplied by dh' below, in place, it becomes the gradient of hW.
        slopes = gates.new_empty(*r.shape[:2], 3, r.shape[2])
        torch.mul(through_n, r, out=slopes[:, :, 2])
        torch.mul(slopes[:, :, 2], torch.addcmul(candidates, candidates, r, value=-1), out=slopes[:, :, 0])
        torch.mul(previous - n, torch.addcmul(z, z, z, value=-1), out=slopes[:, :, 1])

        grad, carried = grad.clone(memory_format=torch.contiguous_format), grad[:, :0]
        for size, end in reversed(list(zip(ctx.sizes, accumulate(ctx.sizes), strict=True))):
            step = slice(end - size, end)
            grad[:, step][:, : carried.shape[1]] += carried
            from_state = slopes[:, step].mul_(grad[:, step, None]).flatten(2)
            carried = (grad[:, step] * z[:, step]).baddbmm_(from_state, weight)

        state_grad = slopes.flatten(2)
        weight_grad, bias_grad = state_grad.transpose(1, 2) @ previous, state_grad.sum(1)
        torch.mul(through_n, grad, out=slopes[:, :, 2])  # the input reaches n without passing r
        return state_grad.to(ctx.gate_dtype), carried, weight_grad, bias_grad, None
