"""Where in a reply its boosted words stand."""

import re
from collections.abc import Iterator, Sequence

from hf_relatedness.text.words import is_spaced_letter


def stretches(reply: str, words: Sequence[str]) -> Iterator[tuple[str, int | None]]:
    """The reply in pieces, each with the place in `words` of the word that it is, or None. Longer words come first."""
    order = sorted(range(len(words)), key=lambda place: -len(words[place]))
    end = 0
    for found in re.finditer("|".join(map(_pattern, (words[at] for at in order))), reply, re.I) if words else ():
        yield reply[end : found.start()], None
        yield found[0], order[(found.lastindex or 1) - 1]
        end = found.end()
    yield reply[end:], None


def _pattern(word: str) -> str:
    """Japanese has no boundaries between words."""
    before, after = "(?<![0-9A-Za-zÀ-ɏ])" * is_spaced_letter(word[0]), "(?![0-9A-Za-zÀ-ɏ])" * is_spaced_letter(word[-1])
    return "(" + before + re.escape(word).replace("'", "['’]") + after + ")"
