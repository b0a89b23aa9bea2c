"""What the package raises and warns about when its input is at fault."""

import math
from collections.abc import Collection, Sequence

LONGEST_TEXT = 1_000_000  # characters of an utterance or a response


class InputError(ValueError):
    """A file, name or setting that cannot be used. The message is one line that names the cause."""


class EngineError(RuntimeError):
    """llama.cpp or vLLM failed while it was writing. The message is one line."""


class LanguageWarning(UserWarning):
    """An utterance is not in the language of the index."""


def require_at_least(name: str, value: float, lowest: float) -> None:
    if not (math.isfinite(value) and value >= lowest):
        raise InputError(f"{name} must be a finite number, {lowest} or more, not {value}")


def require_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"seed must be from 0 to 2**32 - 1, not {seed}")


def require_one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def require_texts(name: str, texts: Sequence[object]) -> None:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise InputError(f'{name} must be a list of texts, such as ["Hello."]')
    if (longest := max(map(len, map(str, texts)), default=0)) > LONGEST_TEXT:
        raise InputError(f"{name} must have at most {LONGEST_TEXT:,} characters each, not {longest:,}")
    try:
        "".join(map(str, texts)).encode()
    except UnicodeEncodeError as error:  # how Python holds the bytes of arguments that it could not decode
        raise InputError(f"{name} must be UTF-8 text") from error


def first_line(error: BaseException) -> str:
    """The gist of a library's error, which may run to paragraphs."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
