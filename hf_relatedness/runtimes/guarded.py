"""Steering inside an engine that cannot take an exception: llama-cpp-python swallows one, and vLLM dies of it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def ending_on_error(scores: Any, endings: Sequence[int]) -> Iterator[None]:
    """If the block fails, the reply with these `scores` [vocabulary] ends, since going on could break a ban."""
    try:
        yield
    except Exception:
        logging.getLogger("hf_relatedness").exception("steering failed, so the reply ends here")
        scores[:] = -1e9
        scores[list(endings)] = 0
