"""How far the guards may move from the plain model's."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from hf_relatedness.base.errors import InputError

_HARMLESS_REPEATS = 5.0  # percent of replies


@dataclass(frozen=True)
class Limits:
    """None is no limit."""

    echo: float | None = 0.0  # the rise, in points
    repeats: float | None = 0.0  # the rise, in points
    surprisal: float | None = 0.6  # the rise, in nats a token
    length: float | None = 25.0  # the change either way, in percent

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not limit >= 0:
                raise InputError(f"the limit on {name} must be 0 or more, not {limit}")

    @staticmethod
    def usual_for(relevance: str) -> "Limits":
        """Parroting, loops and damage lower quality by themselves, but can buy any other score."""
        return Limits(None, None, None, None) if relevance == "quality" else Limits()

    def ranges(self, plain: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        """The lowest and highest that each guard with a limit may be, given the plain model's scores."""
        slack = plain["length"] * (self.length or 0) / 100
        ranges = {
            "echo": (-inf, plain["echo"] + (self.echo or 0)),
            "repeats": (-inf, max(plain["repeats"] + (self.repeats or 0), _HARMLESS_REPEATS)),
            "surprisal": (-inf, plain.get("surprisal", 0) + (self.surprisal or 0)),
            "length": (plain["length"] - slack, plain["length"] + slack),
        }
        return {guard: own for guard, own in ranges.items() if getattr(self, guard) is not None}

    def broken_by(self, scores: Mapping[str, float], plain: Mapping[str, float]) -> list[str]:
        return [guard for guard, (low, high) in self.ranges(plain).items() if not low <= scores.get(guard, low) <= high]
