"""A batch's scores as the core's arrays, for the engines that compute in torch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from hf_relatedness.decoding.scores import Scores

_CPU_ROWS = 16  # at a time, so that the temporary stays in the CPU's cache


@contextmanager
def host_scores(values: Tensor, rows: Sequence[int]) -> Iterator[list[Scores]]:
    """Those rows of `values` [any, vocabulary] in float32. An accelerator's go to the host and back in one copy."""
    if values.is_cpu:
        arrays, starts = values.numpy(), {row - row % _CPU_ROWS for row in rows}
        totals = {start: _totals(values[start : start + _CPU_ROWS]) for start in starts}
        yield [Scores(arrays[row], totals[row - row % _CPU_ROWS][row % _CPU_ROWS]) for row in rows]
    else:
        chosen = values.index_select(0, places := torch.tensor(rows, device=values.device))
        host = torch.empty_like(chosen, device="cpu", pin_memory=values.is_cuda).copy_(chosen)
        yield list(map(Scores, host.numpy(), _totals(chosen)))
        values.index_copy_(0, places, host.to(values.device))


def _totals(values: Tensor) -> list[float | None]:
    """Each row's log-sum-exp, by any one finite column: the fused log-softmax is several times faster."""
    middle = values.shape[1] // 2
    totals = values[:, middle] - values.log_softmax(-1)[:, middle]
    return [total if math.isfinite(total) else None for total in totals.tolist()]
