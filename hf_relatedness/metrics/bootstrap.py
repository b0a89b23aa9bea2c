"""Intervals on scores and on their differences, by resampling the utterances that all systems answered (Koehn 2004)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.metrics.statistic import Statistic

RESAMPLES = 1_000

_CELLS_AT_A_TIME = 2**22


def interval(statistic: Statistic, seed: int = 0) -> tuple[float, float]:
    """The 95% percentile interval of a score."""
    return _ends(*_resampled([statistic], seed))


def paired_intervals(pairs: Sequence[tuple[Statistic, Statistic]], seed: int = 0) -> list[tuple[float, float]]:
    """The 95% percentile interval of each second score less its first. All have the same rows, and resamples."""
    if not pairs:
        return []
    statistics = list({id(statistic): statistic for pair in pairs for statistic in pair}.values())
    scores = dict(zip(map(id, statistics), _resampled(statistics, seed), strict=True))
    return [_ends(scores[id(second)] - scores[id(first)]) for first, second in pairs]


def _resampled(statistics: Sequence[Statistic], seed: int) -> list[NDArray[np.float64]]:
    table = np.hstack([statistic.rows for statistic in statistics])
    random, rows = np.random.default_rng(seed % 2**64), len(table)
    blocks = np.array_split(np.arange(RESAMPLES), min(RESAMPLES, 1 + RESAMPLES * rows // _CELLS_AT_A_TIME))
    sums = np.vstack(
        [np.array([np.bincount(random.integers(rows, size=rows), minlength=rows) for _ in b]) @ table for b in blocks]
    )
    parts = np.split(sums, np.cumsum([statistic.rows.shape[1] for statistic in statistics])[:-1], axis=1)
    return [np.array([s.from_sums(row) for row in part]) for s, part in zip(statistics, parts, strict=True)]


def _ends(scores: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)
