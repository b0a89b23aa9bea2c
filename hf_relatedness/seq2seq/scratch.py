"""Room for large temporary tensors. On a CPU, paging in a fresh one costs more than filling it."""

import math
import threading

import torch
from torch import Tensor

_kept = threading.local()


def scratch(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """An uninitialised tensor of the dtype and device of `like`, good until this thread asks for the next."""
    if not like.is_cpu:
        return like.new_empty(shape)  # an accelerator's allocator keeps its blocks anyway
    size = math.prod(shape) * like.element_size()
    if len(getattr(_kept, "bytes", ())) < max(size, 1):
        with torch.inference_mode(False):
            _kept.bytes = torch.empty(max(size, 1), dtype=torch.uint8)
    room: Tensor = _kept.bytes[:size]
    return room.view(like.dtype).view(shape)
