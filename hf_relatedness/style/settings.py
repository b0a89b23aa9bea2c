"""How a style is trained."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of, require_seed
from hf_relatedness.base.forms import Form, require_form

Method = Literal["lora", "full"]

_PAPER_LARGE_CORPUS = 5_000  # pairs. The paper swaps 1,000 words for 12,564 of them, and 500 for 1,476
# The examples that a model needs to see, and how often it can see one line; by whether it is the recurrent one.
_EXAMPLES, _MOST_EPOCHS = {False: 800, True: 1_600}, {False: 4, True: 16}


@dataclass(frozen=True)
class StyleSettings:
    """None is what suits the form, the model and the size of the corpus."""

    form: Form = "default"  # "paper" is the procedure of Akama et al.
    method: Method | None = None
    rank: int = 16  # of LoRA
    words: int | None = None  # the most to add, or to swap in
    swap: bool | None = None  # whether new words take the slots of the rarest
    cues: bool | None = None  # whether a line also gets made-up utterances on its own subject
    epochs: int | None = None
    max_steps: int | None = None  # in place of `epochs`
    batch_size: int | None = None  # pairs a step, over all processes together
    learning_rate: float | None = None
    max_length: int | None = None  # tokens of an utterance or a response that are read
    scale: float | None = None  # what is kept of a trained LoRA adapter; less is more relevant, and nearly as in style
    mixed_precision: bool | None = None  # None: bfloat16 where the hardware has it
    seed: int = 0

    def __post_init__(self) -> None:
        require_form(self.form)
        if self.method is not None:
            require_one_of("method", self.method, ("lora", "full"))
        lowest = dict.fromkeys(("rank", "epochs", "max_steps", "batch_size"), 1)
        for name, least in (lowest | {"words": 0, "learning_rate": 0, "scale": 0, "max_length": 4}).items():
            if getattr(self, name) is not None:
                require_at_least(name, getattr(self, name), least)
        require_seed(self.seed)

    def filled(self, pairs: int, is_recurrent: bool, language: str) -> Self:
        is_paper = self.form == "paper"
        method = self.method or ("full" if is_paper or is_recurrent else "lora")
        if method == "lora" and (is_recurrent or self.swap):
            raise InputError("LoRA fits neither the recurrent seq2seq nor a swapped vocabulary; use the full method")
        if method == "full" and self.scale not in (None, 1):
            raise InputError("scale is for LoRA; give a whole model a style strength when it replies")
        usual: dict[str, Any] = {
            "method": method,
            "words": (1_000 if pairs >= _PAPER_LARGE_CORPUS else 500) if is_paper or is_recurrent else 100,
            "swap": is_paper and is_recurrent,
            "cues": not is_paper,
            "epochs": 10 if is_paper else min(_MOST_EPOCHS[is_recurrent], math.ceil(_EXAMPLES[is_recurrent] / pairs)),
            "batch_size": 64 if is_paper else 16 if is_recurrent else 8,
            "learning_rate": 1e-3 if is_recurrent or method == "lora" else 1e-4,
            # Other tokenizers may take three tokens for a Japanese letter.
            "max_length": (64 if is_paper else 48) * (3 if language == "ja" and not is_recurrent else 1),
            "scale": 0.75 if method == "lora" and not is_paper else 1.0,
        }
        unset = (field.name for field in fields(self) if getattr(self, field.name) is None)
        return replace(self, **{name: usual[name] for name in unset if name in usual})
