"""The strategy of a model for which none is named."""

from dataclasses import replace
from typing import Any

from hf_relatedness.base.errors import require_one_of
from hf_relatedness.base.forms import Form
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy
from hf_relatedness.decoding.strength import alpha_of, share_of_default
from hf_relatedness.tokens.prompts import OWN_STRATEGY, ModelTraits


def usual_preset(
    traits: ModelTraits, tokenizer: Any, form: Form, alpha: float, has_anti_lm: bool = True, can_choose: bool = False
) -> str:
    """`can_choose` is for a caller who runs the search, and talks in the rater's language."""
    name = "light-antilm" if traits.is_t5 else "greedy"  # instruction tuning gives it stock openings
    if tokenizer.chat_template and can_choose and alpha > alpha_of("light"):
        name = "best-sentences" if traits.is_small else "follow-up"  # a larger model's own opening is as good
    name = (tokenizer.init_kwargs.get(OWN_STRATEGY) or name) if form == "default" else "greedy"
    require_one_of("the strategy that the model names", name, STRATEGIES)
    if STRATEGIES[name].anti_lm and not has_anti_lm:
        return "varied" if STRATEGIES[name].varied_words else "greedy"
    return name


def usual_strategy(preset: str, alpha: float) -> Strategy:
    """Its anti-LM comes in with the enhancer."""
    usual = STRATEGIES[preset]
    return replace(usual, anti_lm_weight=usual.anti_lm_weight * share_of_default(alpha)) if usual.anti_lm else usual
