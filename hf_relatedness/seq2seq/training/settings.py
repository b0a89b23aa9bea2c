"""How a seq2seq is trained."""

from dataclasses import dataclass
from typing import Any, Self

from hf_relatedness.base.errors import require_at_least, require_one_of, require_seed

# Akama et al. state no learning rate; theirs here is Adam's usual one.
_PRESETS: dict[str, dict[str, Any]] = {
    "aso": {"learning_rate": 5e-4, "halve_on_plateau": False},
    "akama": {"learning_rate": 1e-3, "halve_on_plateau": False, "batch_size": 64, "epochs": 5},
}


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int = 20  # at most
    max_steps: int | None = None  # in place of `epochs`
    batch_size: int = 128  # pairs a step, over all processes together
    learning_rate: float = 2e-3
    halve_on_plateau: bool = True  # halve the learning rate after each validation that is no better
    eval_steps: int = 1_000  # validate and save this often, and at least once an epoch
    patience: int = 4  # stop after this many validations that are no better
    max_length: int = 64  # tokens of an utterance or a response that are read
    mixed_precision: bool | None = None  # None: bfloat16 where the hardware has it
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "max_steps", "batch_size", "eval_steps", "patience", "max_length"):
            if getattr(self, name) is not None:
                require_at_least(name, getattr(self, name), 1)
        require_at_least("learning_rate", self.learning_rate, 0)
        require_seed(self.seed)

    @classmethod
    def from_preset(cls, name: str, **changes: Any) -> Self:
        """The settings of "aso" or "akama"."""
        require_one_of("preset", name, _PRESETS)
        return cls(**_PRESETS[name] | changes)
