"""One system against another, conversation by conversation."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

_Z = 1.959964  # for 95%


class Pairs(NamedTuple):
    won: int
    lost: int
    tied: int

    @classmethod
    def of(cls, own: Sequence[float], other: Sequence[float]) -> Self:
        leads = [round(mine - theirs, 10) for mine, theirs in zip(own, other, strict=True)]
        return cls(sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads), leads.count(0))

    @property
    def share(self) -> dict[str, float] | None:
        """Of the decided pairs, the percent won. Its interval is Wilson's, as a resample may hold no decided pair."""
        if not (decided := self.won + self.lost):
            return None
        middle, reach = self.won + _Z**2 / 2, _Z * math.sqrt(self.won * self.lost / decided + _Z**2 / 4)
        low, high = (round(100 * end / (decided + _Z**2), 10) + 0 for end in (middle - reach, middle + reach))
        return {"value": 100 * self.won / decided, "low": low, "high": high}

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"won-share": self.share}

    def __str__(self) -> str:
        share = self.share and "; {value:.0f}% [{low:.0f}, {high:.0f}] of the decided ones won".format(**self.share)
        return f"{self.won:,} pairs won, {self.lost:,} lost, {self.tied:,} tied{share or ''}"
