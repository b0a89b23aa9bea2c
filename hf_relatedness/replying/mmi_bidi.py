"""MMI-bidi (Li et al. 2016): prefer the reply from which the utterance is best predicted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.models.inputs import Ids
from hf_relatedness.models.likelihood import log_likelihoods
from hf_relatedness.tokens.prompts import Prompter


class MMIBidi:
    """`(1 − weight) · log p(reply | utterance) + weight · log p(utterance | reply)`, each a mean over its tokens.

    The means take the place of the paper's length bonus, which has to be tuned for each model. The backward model
    is one trained on reversed pairs, or else the model itself, asked how the utterance would do as an answer.
    """

    def __init__(self, model: Any, backward_model: Any, backward_prompter: Prompter, weight: float) -> None:
        self._model = model
        self._backward_model = backward_model
        self._backward_prompter = backward_prompter
        self._weight = weight

    def scores(
        self, utterances: Sequence[str], prompts: Sequence[Ids], replies: Sequence[str], reply_ids: Sequence[Ids]
    ) -> NDArray[np.float64]:
        """One of each argument for every candidate."""
        prompter = self._backward_prompter
        reversed_pairs = [prompter.encode([reply]) for reply in replies], list(map(prompter.encode_reply, utterances))
        forward, backward = _mean(self._model, prompts, reply_ids), _mean(self._backward_model, *reversed_pairs)
        return (1 - self._weight) * forward + self._weight * backward


def _mean(model: Any, prompts: Sequence[Ids], targets: Sequence[Ids]) -> NDArray[np.float64]:
    totals = log_likelihoods(model, [prompt or [0] for prompt in prompts], targets)
    return np.asarray(totals / [max(1, len(target)) for target in targets])
