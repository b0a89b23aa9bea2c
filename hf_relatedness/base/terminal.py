"""Text for a terminal. What users and models wrote is shown, never interpreted."""

import logging
import re
import sys

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters as the escapes that JSON uses, so the result is also safe inside a JSON string."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def note(message: str) -> None:
    """One line on standard error."""
    print(printable(" ".join(message.splitlines())), file=sys.stderr)


def quiet_libraries() -> None:
    """Keep download bars, and drop transformers' load reports and advice to programmers."""
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    transformers_logging.set_tqdm_hook(lambda factory, args, options: factory(*args, **options | {"disable": True}))


def quiet_llama_cpp() -> None:
    """Unless its logger has been given a level, it prints a page for each load."""
    if not (logger := logging.getLogger("llama-cpp-python")).level:
        logger.setLevel(logging.CRITICAL + 1)
