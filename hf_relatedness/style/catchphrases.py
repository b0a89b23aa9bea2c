"""Thin out what a speaker says again and again, which a model would learn to say to everything."""

from collections import Counter
from itertools import pairwise

from hf_relatedness.data.turns import Pairs
from hf_relatedness.style.examples import SENTENCE_END
from hf_relatedness.text.words import split

_MOST_SHARE, _ALWAYS_KEPT = 0.05, 2  # of the lines that may hold one sentence


def thinned(pairs: Pairs) -> Pairs:
    """A sentence is taken out of further lines once it has its share of them, and a line said before is dropped."""
    lines = {tuple(split(response, "en")) for _, response in pairs}
    most = max(_ALWAYS_KEPT, round(_MOST_SHARE * len(lines)))
    said: Counter[tuple[str, ...]] = Counter()
    kept: dict[str, str] = {}
    for utterance, response in pairs:
        ends = [0, *(found.end() for found in SENTENCE_END.finditer(response)), len(response)]
        rest = ""
        for start, end in pairwise(ends):
            said[key := tuple(split(response[start:end], "en"))] += 1
            rest += response[start:end] * (said[key] <= most or not key)
        if split(rest, "en"):
            kept.setdefault(rest.strip(), utterance)
    return [(utterance, response) for response, utterance in kept.items()]
