"""How a style is trained."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of, require_seed
from hf_relatedness.base.forms import Form, require_form

Method = Literal["lora", "full"]

_PAPER_LARGE_CORPUS = 5_000  # pairs. The paper swaps 1,000 words for 12,564 of them, and 500 for 1,476
_DRAFTS, _FEWEST_DRAFTS = 136, 24


@dataclass(frozen=True)
class StyleSettings:
    """None is what suits the form, the model and the size of the corpus."""

    form: Form = "default"  # "paper" is the procedure of Akama et al.
    method: Method | None = None
    rank: int = 16  # of LoRA
    words: int | None = None  # the most to add, or to swap in
    swap: bool | None = None  # whether new words take the slots of the rarest
    drafts: int | None = None  # built-in replies that the teacher puts into the voice
    epochs: int | None = None
    max_steps: int | None = None  # in place of `epochs`
    batch_size: int | None = None  # pairs a step, over all processes together
    learning_rate: float | None = None
    max_length: int | None = None  # tokens of an utterance or a response that are read
    scale: float | None = None  # what is kept of a trained LoRA adapter
    mixed_precision: bool | None = None  # None: bfloat16 where the hardware has it
    seed: int = 0
    teacher: str | None = None  # the model that does that

    def __post_init__(self) -> None:
        require_form(self.form)
        if self.method is not None:
            require_one_of("method", self.method, ("lora", "full"))
        lowest = dict.fromkeys(("rank", "epochs", "max_steps", "batch_size"), 1)
        for name, least in (
            lowest | {"drafts": _FEWEST_DRAFTS, "words": 0, "learning_rate": 0, "scale": 0, "max_length": 4}
        ).items():
            if getattr(self, name) is not None:
                require_at_least(name, getattr(self, name), least)
        require_seed(self.seed)
        if self.form == "paper" and (self.teacher or self.drafts):
            raise InputError("the paper's form trains on the corpus itself, with no teacher and no drafts")

    @property
    def draft_count(self) -> int:
        """A trial run of a few steps needs few."""
        seen = self.max_steps * (self.batch_size or 8) if self.max_steps else _DRAFTS
        return self.drafts or max(_FEWEST_DRAFTS, min(_DRAFTS, seen))

    def filled(self, pairs: int, is_recurrent: bool, language: str, is_frugal: bool) -> Self:
        """`is_frugal` is for a large model on a CPU."""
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
            "epochs": 10 if is_paper or is_recurrent else 1 if is_frugal else 2,
            "batch_size": 64 if is_paper else 16 if is_recurrent else 8,
            "learning_rate": 1e-3 if is_recurrent or method == "lora" else 1e-4,
            # Other tokenizers may take three tokens for a Japanese letter.
            "max_length": 64 * (3 if language == "ja" and not is_recurrent else 1),
            "scale": 1.0,
        }
        unset = (field.name for field in fields(self) if getattr(self, field.name) is None)
        return replace(self, **{name: usual[name] for name in unset if name in usual})
