"""Steering inside an engine that cannot take an exception: llama-cpp-python swallows one, and vLLM dies of it."""

import logging
from collections.abc import Sequence

from hf_relatedness.decoding.scores import Scores


def log_fault() -> None:
    """Call while handling the exception."""
    logging.getLogger("hf_relatedness").exception("steering failed, so the reply ends here")


def force_end(scores: Scores, endings: Sequence[int]) -> None:
    """To go on unsteered could break a ban."""
    scores.values[:] = -1e9
    scores.values[list(endings)] = 0
