"""How far raters agree. A measure is None where it is undefined, as for a lone rater."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np


def alpha(marks: Sequence[Sequence[float]]) -> float | None:
    """Krippendorff's, for an interval scale, from each item's marks: 1 where raters agree, 0 at chance."""
    shared = [np.array(own) for own in marks if len(own) > 1]
    if not shared or not (overall := np.concatenate(shared)).var():
        return None
    within = sum(len(own) * own.var(ddof=1) for own in shared) / len(overall)
    return float(1 - within / overall.var(ddof=1))


def correlation(raters: Sequence[Mapping[str, float]]) -> float | None:
    """Pearson's r over the items that two raters share; of more raters, the mean over their pairs."""
    found = []
    for first, second in combinations(raters, 2):
        shared = np.array([(mark, second[item]) for item, mark in first.items() if item in second])
        if len(shared) and np.ptp(shared, axis=0).all():
            found.append(np.corrcoef(shared.T)[0, 1])
    return float(np.mean(found)) if found else None
