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
    places, middle = torch.tensor(rows, device=values.device), values.shape[1] // 2
    totals = []
    for part in places.split(_CPU_ROWS if values.is_cpu else len(rows)):
        own = values.index_select(0, part)
        totals.append(own[:, middle] - own.log_softmax(-1)[:, middle])  # several times faster than `logsumexp`
    host = values if values.is_cpu else torch.empty_like(own, device="cpu", pin_memory=values.is_cuda).copy_(own)
    arrays, found = (
        host.numpy(),
        zip(rows if values.is_cpu else range(len(rows)), torch.cat(totals).tolist(), strict=True),
    )
    yield [Scores(arrays[row], total if math.isfinite(total) else None) for row, total in found]
    if not values.is_cpu:
        values.index_copy_(0, places, host.to(values.device))
