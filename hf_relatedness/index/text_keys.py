"""64-bit keys of byte strings that can be joined in tensors: key(a + b) = key(a) · shift(b) + key(b).

They let a step recognise a word in token ids, however the model split or capitalised it, without decoding.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

_BASE = 0x2545F4914F6CDD1D  # any large odd number; arithmetic wraps at 64 bits


def powers(count: int, device: torch.device | None = None) -> Tensor:
    """[count]: the base to the power of 1, 2, ..."""
    return torch.full((count,), _BASE, device=device).cumprod(0)


def keys_and_shifts(texts: Sequence[bytes]) -> tuple[Tensor, Tensor]:
    lengths = torch.tensor([len(text) for text in texts], dtype=torch.long)
    ends = lengths.cumsum(0)
    flat = torch.from_numpy(np.frombuffer(b"".join(texts), dtype=np.uint8).astype(np.int64)) + 1
    shifts = torch.cat([torch.ones(1, dtype=torch.long), powers(max(map(len, texts), default=0))])
    to_the_right = ends.repeat_interleave(lengths) - 1 - torch.arange(len(flat))
    totals = torch.nn.functional.pad((flat * shifts[to_the_right]).cumsum(0), (1, 0))
    return totals[ends] - totals[ends - lengths], shifts[lengths]


def find(sorted_keys: Tensor, keys: Tensor) -> Tensor:
    """The position of each key among `sorted_keys`, or `len(sorted_keys)` where it is absent."""
    size = len(sorted_keys)
    if not size:
        return torch.zeros_like(keys)
    positions = torch.searchsorted(sorted_keys, keys.contiguous()).clamp_(max=size - 1)
    return positions.masked_fill_(sorted_keys[positions] != keys, size)
