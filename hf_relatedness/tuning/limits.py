"""How far the guards may move from the plain model's."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from hf_relatedness.base.errors import InputError

_HARMLESS_REPEATS = 5.0  # percent of replies


@dataclass(frozen=True)
class Limits:
    echo: float = 0.0  # the rise, in points
    repeats: float = 0.0  # the rise, in points
    surprisal: float = 0.6  # the rise, in nats a token
    length: float = 25.0  # the change either way, in percent

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if not limit >= 0:
                raise InputError(f"the limit on {name} must be 0 or more, not {limit}")

    def ranges(self, plain: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        """The lowest and highest that each guard may be, given the plain model's scores."""
        slack = plain["length"] * self.length / 100
        return {
            "echo": (-inf, plain["echo"] + self.echo),
            "repeats": (-inf, max(plain["repeats"] + self.repeats, _HARMLESS_REPEATS)),
            "surprisal": (-inf, plain.get("surprisal", 0) + self.surprisal),
            "length": (plain["length"] - slack, plain["length"] + slack),
        }

    def broken_by(self, scores: Mapping[str, float], plain: Mapping[str, float]) -> list[str]:
        return [guard for guard, (low, high) in self.ranges(plain).items() if not low <= scores.get(guard, low) <= high]
