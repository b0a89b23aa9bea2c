"""Skipping work that no row needs, where finding that out is free."""

from torch import Tensor


def surely_none(rows: Tensor) -> bool:
    """Whether a mask is known to be all false. Only a CPU is asked: an accelerator would have to be waited for."""
    return rows.is_cpu and not rows.any()
