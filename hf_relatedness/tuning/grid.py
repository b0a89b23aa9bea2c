"""The settings to try."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of
from hf_relatedness.base.forms import Form
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy

_ALPHAS = {"default": (1.5, 3, 4.5, 6, 8), "paper": (0.025, 0.05, 0.1, 0.2, 0.4)}
_OF_GENERATION = ("temperature", "top_k", "top_p", "num_beams", "length_penalty")
_WHOLE = ("top_k", "num_beams", "groups", "opening_branches", "branches")
VARIABLE = (*_OF_GENERATION, "anti_lm_weight", "backward_weight", "groups", "diversity_penalty", *_WHOLE[-2:])


class Point(NamedTuple):
    family: str  # the strategy and its varied settings, in words
    strategy: Strategy
    alpha: float

    def __str__(self) -> str:
        return f"{self.family}, alpha {self.alpha:g}"


def grid(
    form: Form = "default",
    alphas: Sequence[float] | None = None,
    strategies: Sequence[str] = ("greedy",),
    vary: Mapping[str, Sequence[float]] | None = None,
) -> list[Point]:
    """Every alpha, under every strategy, with every choice of those settings in `vary` that the strategy has."""
    alphas, vary = sorted(set(alphas or _ALPHAS[form])), vary or {}
    for alpha in alphas:
        require_at_least("alpha", alpha, 0)
    for name in strategies:
        require_one_of("strategy", name, STRATEGIES)
    for setting, values in vary.items():
        require_one_of("a setting to vary", setting, VARIABLE)
        if not any(_has(STRATEGIES[name], setting) for name in strategies):
            raise InputError(f"no strategy among {', '.join(strategies)} has a {setting} to vary")
        for value in values:
            _require_valid(setting, value)

    points = []
    for name in dict.fromkeys(strategies):
        own = [setting for setting in vary if _has(STRATEGIES[name], setting)]
        for values in product(*(sorted(set(vary[setting])) for setting in own)):
            changes = {key: int(value) if key in _WHOLE else value for key, value in zip(own, values, strict=True)}
            family = " ".join([name, *(f"{setting}={value:g}" for setting, value in changes.items())])
            generation = {setting: changes.pop(setting) for setting in _OF_GENERATION if setting in changes}
            strategy = replace(STRATEGIES[name], generation={**STRATEGIES[name].generation, **generation}, **changes)  # type: ignore[arg-type]
            points += [Point(family, strategy, float(alpha)) for alpha in alphas]
    return points


def _has(strategy: Strategy, setting: str) -> bool:
    is_grouped = strategy.groups > 1
    return setting in strategy.generation or {
        "temperature": strategy.is_sampled,
        "num_beams": is_grouped,
        "anti_lm_weight": strategy.anti_lm,
        "backward_weight": strategy.rerank == "mmi-bidi",
        "groups": is_grouped,
        "diversity_penalty": is_grouped,
        "opening_branches": strategy.chooses_sentences,
        "branches": strategy.chooses_sentences,
    }.get(setting, False)


def _require_valid(setting: str, value: float) -> None:
    """Now, rather than when `generate()` gets to it."""
    require_at_least(setting, value, 1 if setting in _WHOLE else 0.01 if setting in ("temperature", "top_p") else 0)
    if (setting in _WHOLE and value % 1) or (setting == "top_p" and value > 1):
        raise InputError(f"{setting} cannot be {value:g}")
