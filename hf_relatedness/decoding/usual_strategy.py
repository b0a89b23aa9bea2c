"""The strategy of a model for which none is named."""

from dataclasses import replace
from typing import Any

from hf_relatedness.base.errors import require_one_of
from hf_relatedness.base.forms import Form
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy
from hf_relatedness.decoding.strength import share_of_default
from hf_relatedness.tokens.prompts import OWN_STRATEGY, ModelTraits


def usual_preset(traits: ModelTraits, tokenizer: Any, form: Form, has_anti_lm: bool = True) -> str:
    """Instruction tuning is what gives a model its stock openings; others lose more by the anti-LM than they gain."""
    name = "light-antilm" if tokenizer.chat_template or traits.is_t5 else "greedy"
    name = (tokenizer.init_kwargs.get(OWN_STRATEGY) or name) if form == "default" else "greedy"
    require_one_of("the strategy that the model names", name, STRATEGIES)
    if STRATEGIES[name].anti_lm and not has_anti_lm:
        return "varied" if STRATEGIES[name].varied_words else "greedy"
    return name


def usual_strategy(traits: ModelTraits, tokenizer: Any, form: Form, alpha: float, has_anti_lm: bool = True) -> Strategy:
    """Its anti-LM comes in with the enhancer."""
    usual = STRATEGIES[usual_preset(traits, tokenizer, form, has_anti_lm)]
    return replace(usual, anti_lm_weight=usual.anti_lm_weight * share_of_default(alpha)) if usual.anti_lm else usual
