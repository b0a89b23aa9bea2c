"""Begin a sentence with the model's second choice, or its third, to get another candidate with no sampling."""

import math

import numpy as np

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.tokens.vocabulary import Vocabulary

_LOOKED_AT = 48
_PLAUSIBLE = math.log(0.005)  # of the likeliest word's probability
_FORCE = 100.0  # nats; finite, to leave a way on when every ending is banned


class Branch(Rule):
    """Only words count, so a branch goes on where the model would end. One with no plausible word left is empty."""

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        self._rank, self._endings = plan.branch - 1, np.array(plan.endings, np.intp)

    def steer(self, scores: Scores, draft: Draft, note: None) -> None:
        if draft.written:
            return
        count = min(_LOOKED_AT, len(scores.values))
        likeliest = np.argpartition(scores.values, -count)[-count:]
        words = [
            token
            for token in sorted(likeliest.tolist(), key=lambda token: (-scores.values[token], token))
            if (own := draft.vocabulary[token]).text.strip()[:1].isalpha() and not (draft.tokens and own.joins_word)
        ]
        is_left = len(words) > self._rank and scores.values[words[self._rank]] >= scores.values[words[0]] + _PLAUSIBLE
        scores.add(np.array([words[self._rank]]) if is_left else self._endings, _FORCE)
