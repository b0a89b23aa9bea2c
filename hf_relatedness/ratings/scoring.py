"""People's marks, as a statistic for each system and criterion."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hf_relatedness.base.errors import InputError
from hf_relatedness.metrics.statistic import Statistic
from hf_relatedness.ratings.filled import read_marks
from hf_relatedness.ratings.sheet import item_id


def rated(
    sheets: Sequence[Path], systems: Mapping[str, Sequence[str]], utterances: Sequence[str], encoding: str | None = None
) -> dict[str, dict[str, Statistic]]:
    """The mean mark, by system and criterion, over the utterances at which every system's reply has one."""
    if len({sheet.resolve() for sheet in sheets}) < len(sheets):
        raise InputError("a sheet is given twice, which would pass for two raters who agree")
    items = {system: list(map(item_id, utterances, replies)) for system, replies in systems.items()}
    known = {item for own in items.values() for item in own}
    marks: dict[str, dict[str, list[float]]] = {}
    for sheet in sheets:
        for criterion, own in read_marks(sheet, encoding).items():
            for item, mark in own.items():
                if item not in known:
                    raise InputError(
                        f"{sheet}: {item} is no reply of these files; give all that the sheet was made from"
                    )
                marks.setdefault(criterion, {}).setdefault(item, []).append(mark)

    statistics: dict[str, dict[str, Statistic]] = {system: {} for system in systems}
    for criterion, by_item in marks.items():
        complete = {
            row: place for place, row in enumerate(zip(*items.values(), strict=True)) if set(row) <= by_item.keys()
        }
        if not complete:
            warnings.warn(f"{criterion} left out: no utterance has a mark for every system's reply", stacklevel=2)
            continue
        alpha = agreement(list(by_item.values()))
        signature = f"sheets:{len(sheets)}" + ("" if alpha is None else f"|krippendorff-alpha:{alpha:.2f}")
        caveat = f"{criterion} is the mean mark in {len(sheets)} sheet(s), over {len(complete):,} utterances"
        for system, row in zip(systems, zip(*complete, strict=True), strict=True):
            means = Statistic.ratio(np.array([np.mean(by_item[item]) for item in row]), 1, signature, caveat)
            statistics[system][criterion] = means.spread(list(complete.values()), len(utterances))
    return statistics


def agreement(marks: Sequence[Sequence[float]]) -> float | None:
    """Krippendorff's alpha for an interval scale: 1 where raters agree, 0 at chance. None if it is undefined."""
    shared = [np.array(own) for own in marks if len(own) > 1]
    if not shared or not (overall := np.concatenate(shared)).var():
        return None
    within = sum(len(own) * own.var(ddof=1) for own in shared) / len(overall)
    return float(1 - within / overall.var(ddof=1))
