"""The pairs that are held out of training."""

import math

import numpy as np

from hf_relatedness.data.turns import Pairs

_VALIDATION_SHARE = 0.05
_MOST_VALIDATION_PAIRS = 5_000
_VALIDATION_STRETCHES = 20


def held_out(pairs: Pairs, seed: int) -> tuple[Pairs, Pairs]:
    """Those to train on, and 5% to validate."""
    # Neighbouring pairs share a sentence, so whole stretches are held out rather than single pairs.
    wanted = min(math.ceil(len(pairs) * _VALIDATION_SHARE), _MOST_VALIDATION_PAIRS)
    stretch = math.ceil(wanted / _VALIDATION_STRETCHES)
    held = set(np.random.default_rng(seed).choice(len(pairs) // stretch, wanted // stretch, replace=False).tolist())
    parts: tuple[Pairs, Pairs] = [], []
    for number, pair in enumerate(pairs):
        parts[number // stretch in held].append(pair)
    return parts
