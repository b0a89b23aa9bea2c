"""Giving up a long prompt part-way. A CPU may read one for a minute before the first stopping criterion is asked."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from torch import Tensor
from transformers.modeling_layers import GradientCheckpointingLayer

from hf_relatedness.runtimes.base import Job

_LONG = 512  # tokens in a batch


class _AbandonedError(Exception):
    pass


@contextmanager
def unless_all_stop(model: Any, ids: Tensor, jobs: Sequence[Job]) -> Iterator[None]:
    """Leaves the block at the next layer, if the model is still reading `ids` when nobody wants a reply any more."""
    thread = threading.get_ident()

    def check(_: Any, given: tuple[Tensor, ...]) -> None:
        is_reading = threading.get_ident() == thread and given and given[0].shape[1] > 1  # [rows, tokens, size]
        if is_reading and all(job.is_unwanted for job in jobs):
            raise _AbandonedError

    with suppress(_AbandonedError), ExitStack() as hooks:
        for layer in model.modules() if ids.is_cpu and ids.numel() > _LONG else ():
            if isinstance(layer, GradientCheckpointingLayer):  # the base of every transformer block
                hooks.enter_context(layer.register_forward_pre_hook(check))
        yield
