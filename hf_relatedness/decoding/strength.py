"""How hard to steer: one dial, set by a name or by the number alpha."""

from typing import Literal

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of
from hf_relatedness.base.forms import Form, require_form

DEFAULT_ALPHAS = {"default": 4.5, "paper": 0.1}

Strength = Literal["off", "light", "normal", "strong"]
STRENGTHS = {"off": 0.0, "light": 2 / 3, "normal": 1.0, "strong": 4 / 3}  # times the form's default alpha


def share_of_default(alpha: float) -> float:
    """What goes with the default enhancer comes in with it, and is at full strength by its default alpha."""
    return min(1.0, alpha / DEFAULT_ALPHAS["default"])


def alpha_of(strength: str | None = None, alpha: float | None = None, form: Form = "default") -> float:
    require_form(form)
    if alpha is None:
        require_one_of("strength", strength := "normal" if strength is None else strength, STRENGTHS)
        return DEFAULT_ALPHAS[form] * STRENGTHS[strength]
    if strength is not None:
        raise InputError("strength and alpha are one dial; give one or the other")
    require_at_least("alpha", alpha, 0)
    return alpha
