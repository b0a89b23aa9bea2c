"""Sample a reply's first words. Under greedy search, a speaker's commonest opening would begin every reply."""

from typing import Any

import numpy as np

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.tokens.vocabulary import Vocabulary

_CHOICES = 24
_TEMPERATURE = 1.3  # on other talk than it was trained on, a model favours its commonest openings
_PRIME = 2**31 - 1


class VariedOpening(Rule):
    """Adds Gumbel noise to the likeliest tokens, which makes the top one a sample of them.

    The noise is a hash of the conversation, so a reply depends on neither its batch, its engine nor a random state.
    """

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        self._seed = plan.varied_seed % _PRIME

    def steer(self, scores: Scores, draft: Draft, note: None) -> None:
        if not draft.is_within(draft.plan.varied_words):
            return
        count = min(_CHOICES, len(scores.values))
        tokens = np.argpartition(scores.values, -count)[-count:]
        uniform = (_mixed(_mixed(self._seed + len(draft.tokens)) + tokens) + 0.5) / _PRIME
        noise = -np.log(-np.log(uniform.clip(max=1 - 1e-6)))
        scores.add(tokens, (_TEMPERATURE * (noise - noise.min())).astype(np.float32))


def _mixed(numbers: Any) -> Any:
    for _ in range(3):
        numbers = (numbers ^ (numbers >> 15)) % _PRIME * 1_103_515_245 % _PRIME
    return numbers
