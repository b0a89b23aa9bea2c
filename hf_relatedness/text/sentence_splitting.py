"""Where a text's sentences end."""

import re
from itertools import pairwise

# Not after "Mr" or an initial.
SENTENCE_END = re.compile(
    r"""(?:(?<!\b[A-HJ-Z])(?<!\b[DJMS][rst])(?<!\bMrs)(?<!\bProf)(?<!\.\w)\.|[!?;])"""
    r"""["'”’)]*(?=\s|$)|[。！？][」』）]*"""
)


def sentences(text: str) -> list[str]:
    """A line break also ends one, and a semicolon does not."""
    found = []
    for line in text.splitlines():
        ends = [0, *(end.end() for end in SENTENCE_END.finditer(line) if not end[0].startswith(";")), len(line)]
        found += [" ".join(line[start:end].split()) for start, end in pairwise(ends)]
    return list(filter(None, found))
