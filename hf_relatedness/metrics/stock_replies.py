"""Guards against a style that is only a catchphrase, or the speaker's lines by heart. All are percentages."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic
from hf_relatedness.text import words

OPENING_WORDS = 2

_COPIED_RUN = {"en": 8, "ja": 12}  # words


def distinct_replies(sample: Sample) -> Statistic:
    """Replies that differ only in case or punctuation are one. Each of them counts for its share of that one."""
    said = _words(sample.reply_texts, sample.language)
    counts = Counter(said)
    return Statistic.ratio(np.array([100 / counts[reply] for reply in said]), 1, sample.splitting)


def commonest_opening(sample: Sample) -> Statistic:
    openings = [reply[:OPENING_WORDS] for reply in _words(sample.reply_texts, sample.language)]
    ((commonest, _),) = Counter(openings).most_common(1)
    has_it = np.array([opening == commonest for opening in openings])
    return Statistic.ratio(100 * has_it, 1, f"{sample.splitting}|first-words:{OPENING_WORDS}")


def copied(sample: Sample, lines: Sequence[str]) -> Statistic:
    """A copy is one of `lines`, or shares a long run of words with one."""
    run = _COPIED_RUN[sample.language]

    def runs(text: tuple[str, ...]) -> set[tuple[str, ...]]:
        return {text[start : start + run] for start in range(max(1, len(text) - run + 1))} - {()}

    known = set().union(*map(runs, _words(lines, sample.language)))
    is_copy = np.array([not known.isdisjoint(runs(reply)) for reply in _words(sample.reply_texts, sample.language)])
    return Statistic.ratio(100 * is_copy, 1, f"{sample.splitting}|run:{run}|lines:{len(lines)}")


def _words(texts: Sequence[str], language: str) -> list[tuple[str, ...]]:
    return [tuple(words.split(text, language)) for text in texts]
