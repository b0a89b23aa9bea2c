"""In style: the percentage of replies that a classifier of character n-grams takes for the speaker's."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Unavailable
from hf_relatedness.text.words import fold

_FEWEST_LINES, _MOST_LINES = 20, 5_000  # on each side
_HELD_OUT = 0.2
_CHARACTERS = 200  # of a line, so that speeches and replies are alike in length


class InStyle:
    """It learns from four fifths of the lines on each side, and its accuracy is that on the rest."""

    def __init__(self, lines: Sequence[str], others: Sequence[str]) -> None:
        own = set(map(_tidied, lines))
        (own_held, own_rest), (other_held, other_rest) = _split(own), _split(set(map(_tidied, others)) - own)
        self._classifier = style_classifier(own_rest, other_rest)
        self.accepts_own, self.accepts_others = (
            self._classifier.predict(held).mean() for held in (own_held, other_held)
        )
        self._signature = f"classifier:char-1-4-logistic|lines:{len(own_rest)}|others:{len(other_rest)}"

    def __call__(self, sample: Sample) -> Statistic:
        replies = list(map(_tidied, sample.reply_texts))
        accepted = self._classifier.predict(replies) & np.array([bool(reply) for reply in replies])
        accuracy = (
            f"the style classifier accepts {self.accepts_own:.0%} of the speaker's held-out lines, "
            f"and {self.accepts_others:.0%} of the others"
        )
        return Statistic.ratio(100 * accepted, 1, self._signature, accuracy)


def style_classifier(lines: Sequence[str], others: Sequence[str]) -> Any:
    """A scikit-learn pipeline that tells the first from the second."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(1, 4), min_df=2, sublinear_tf=True),
        LogisticRegression(C=10, class_weight="balanced", max_iter=1_000),
    ).fit([*lines, *others], [True] * len(lines) + [False] * len(others))


def _tidied(text: str) -> str:
    """Without the habits of typesetting, which tell corpora apart and not speakers."""
    text = " ".join(fold(text[: 2 * _CHARACTERS]).replace("“", '"').replace("”", '"').split())
    for mark in ".,!?;:":
        text = text.replace(f" {mark}", mark)
    return text[:_CHARACTERS]


def _split(texts: set[str]) -> tuple[list[str], list[str]]:
    ordered = sorted(texts - {""})
    if len(ordered) < _FEWEST_LINES:
        raise Unavailable(f"the style classifier needs {_FEWEST_LINES} lines of the speaker, and as many of others")
    drawn = random.Random(0).sample(ordered, min(len(ordered), _MOST_LINES))
    held = round(len(drawn) * _HELD_OUT)
    return drawn[:held], drawn[held:]
