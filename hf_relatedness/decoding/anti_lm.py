"""MMI-antiLM: steer the first words away from what the model would say to anything (Li et al. 2016)."""

import math

import numpy as np

from hf_relatedness.base.errors import InputError
from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import SURE, Scores, log_sum_exp
from hf_relatedness.tokens.vocabulary import Vocabulary

_PLAUSIBLE = math.log(0.05)  # of the top token's probability
_SET_ASIDE = 100.0  # nats; finite, to leave a way on when every plausible token is banned


class AntiLM(Rule):
    """`O − weight · U`, where U is the model's output without the utterance.

    The paper's form takes raw logits. The default form takes log-probabilities, and only chooses among tokens that
    the model finds plausible, unless it is sure of one or its choice is protected.
    """

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        words = {vocabulary[token].bare for token in plan.unconditional_prompt if vocabulary[token].is_content}
        self._prompt_words = {token for word in words for token in vocabulary.variants.get(word, ())}

    def steer(self, scores: Scores, draft: Draft, note: None) -> None:
        if (unconditional := scores.unconditional) is None:
            return
        weight, unguided = draft.plan.anti_lm_weight, scores.unguided
        if draft.plan.form == "paper":
            if unguided is not None:
                raise InputError(
                    'guidance_scale and MMIAntiLM(form="paper") both subtract an unconditional pass; use one'
                )
            total, tokens = scores.total, np.flatnonzero(np.isfinite(unconditional))
            scores.add(tokens, -weight * unconditional[tokens])
            scores.keep_total(total)
            return

        if unguided is not None:  # plausible still means plausible to the model itself
            scores.add(np.flatnonzero(unguided < unguided.max() + _PLAUSIBLE), -_SET_ASIDE)
        if scores.confidence >= SURE or draft.is_protected(scores):
            return
        tokens = np.flatnonzero(scores.values >= scores.peak + _PLAUSIBLE)
        if not draft.tokens:  # to recite the system prompt is unlikely with no utterance too, and would be rewarded
            tokens = tokens[[token not in self._prompt_words for token in tokens.tolist()]]
        tokens = tokens[np.isfinite(unconditional[tokens])]
        scores.add(tokens, -weight * (unconditional[tokens] - log_sum_exp(unconditional, float(unconditional.max()))))
