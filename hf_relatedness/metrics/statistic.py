"""What every metric gives: numbers for each reply, whose sums make the score. Resampling then costs only sums."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_relatedness.base.errors import InputError

Sums = NDArray[np.float64]


class Unavailable(InputError):
    """A metric lacks something that it needs. The message says what."""


@dataclass(frozen=True)
class Statistic:
    rows: NDArray[np.float64]  # [replies, any]
    from_sums: Callable[[Sums], float]
    signature: str  # all that the score depends on but the texts
    caveat: str | None = None  # what a reader must be told, even one who skips signatures

    @classmethod
    def ratio(cls, above: NDArray[Any], below: ArrayLike, signature: str, caveat: str | None = None) -> Self:
        """The sum of `above` over the sum of `below`, or 0 if that is 0."""
        rows = np.column_stack(np.broadcast_arrays(above, below)).astype(np.float64)
        return cls(rows, lambda sums: sums[0] / sums[1] if sums[1] else 0.0, signature, caveat)

    @property
    def value(self) -> float:
        return round(float(self.from_sums(self.rows.sum(0))), 10)  # 50, not 49.99999999999999

    def spread(self, rows: Sequence[int], total: int) -> Self:
        """This statistic of some `rows` as one of all `total`, in which the others count for nothing."""
        if len(rows) == total:
            return self
        spread = np.zeros((total, self.rows.shape[1]))
        spread[rows] = self.rows
        caveat = self.caveat or f"some scores are of {len(rows):,} of the {total:,} rows, as their signatures say"
        return replace(self, rows=spread, signature=f"{self.signature}|rows:{len(rows)}/{total}", caveat=caveat)
