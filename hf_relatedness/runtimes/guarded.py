"""Steering inside an engine that cannot take an exception: llama-cpp-python swallows one, and vLLM dies of it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def ending_on_error(
    scores: Any, endings: Sequence[int], on_error: Callable[[Exception], object] = str
) -> Iterator[None]:
    """If the block fails, the reply with these `scores` [vocabulary] ends, since going on could break a ban."""
    try:
        yield
    except Exception as error:
        logging.getLogger("hf_relatedness").exception("steering failed, so the reply ends here")
        force_end(scores, endings)
        on_error(error)


def force_end(scores: Any, endings: Sequence[int]) -> None:
    scores[:] = -1e9
    scores[list(endings)] = 0
