"""The named setting that chooses between our default formulas and the paper's literal ones."""

from typing import Literal, get_args

from hf_relatedness.base.errors import require_one_of

Form = Literal["default", "paper"]


def require_form(form: object) -> None:
    require_one_of("form", form, get_args(Form))
