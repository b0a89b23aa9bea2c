"""Raters' marks as scores: the mean for any criterion, and for the sheet's own, shares, pairs and agreement too."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hf_relatedness.base.errors import InputError
from hf_relatedness.data.replies import ReplyFiles
from hf_relatedness.metrics.bootstrap import interval
from hf_relatedness.metrics.report import Report
from hf_relatedness.metrics.statistic import Statistic
from hf_relatedness.ratings import agreement
from hf_relatedness.ratings.filled import read_marks
from hf_relatedness.ratings.pairs import Pairs
from hf_relatedness.ratings.sheet import CRITERION, conversations, item_id

_SHARES = {"good": 2, "sensible": 1}  # the lowest rating that counts


@dataclass(frozen=True)
class _Criterion:
    raters: list[dict[str, float]]  # the marks of each, by item
    alpha: float | None
    rows: list[int]  # those at which every system's reply has a mark
    marks: dict[str, list[list[float]]]  # by system, for each of those rows

    def means(self, system: str) -> list[float]:
        return [float(np.mean(own)) for own in self.marks[system]]


class Ratings:
    """Filled sheets, one for each rater, beside the files that they were made from."""

    def __init__(self, sheets: Sequence[Path], files: ReplyFiles, encoding: str | None = None) -> None:
        if len({sheet.resolve() for sheet in sheets}) < len(sheets):
            raise InputError("a sheet is given twice, which would pass for two raters who agree")
        asked = conversations(files)
        self._total = len(asked)
        self._items = {
            system: [item_id(*said, reply) for said, reply in zip(asked, replies, strict=True)]
            for system, replies in files.replies.items()
        }
        known = {item for own in self._items.values() for item in own}
        raters: dict[str, list[dict[str, float]]] = {}
        for sheet in sheets:
            for name, marks in read_marks(sheet, encoding).items():
                if unknown := [item for item in marks if item not in known]:
                    raise InputError(
                        f"{sheet}: {unknown[0]} is no reply of these files; give all that the sheet was made from"
                    )
                raters.setdefault(name, []).append(marks)
        self._criteria = {name: found for name, own in raters.items() if (found := self._criterion(name, own))}

    def report(self, others: Mapping[str, Mapping[str, Statistic]], left_out: dict[str, str], seed: int) -> Report:
        """The ratings, above any `others` of the same systems."""
        rated = {system: self._statistics(system) for system in self._items}
        report = Report.of({system: {**own, **others.get(system, {})} for system, own in rated.items()}, left_out, seed)
        if (criterion := self._criteria.get(CRITERION)) is None:
            return report
        first = next(iter(rated))
        agreed = {"alpha": criterion.alpha, "r": agreement.correlation(criterion.raters)}
        details: dict[str, dict[str, Any]] = {}
        findings = []
        for system, own in rated.items():
            ends = {name: interval(replace(own[name], rows=own[name].rows[criterion.rows]), seed) for name in _SHARES}
            details[system] = {
                "intervals": {name: {"low": low, "high": high} for name, (low, high) in ends.items()},
                "reading": {"conversations": len(criterion.rows), "raters": len(criterion.raters), **agreed},
            }
            if system != first:
                pairs = Pairs.of(criterion.means(system), criterion.means(first))
                details[system]["pairs"] = pairs.to_dict()
                findings.append(f"{system} against {first}: {pairs}.")
        if measures := [f"{name} = {value:.2f}" for name, value in agreed.items() if value is not None]:
            findings.append(f"The {len(criterion.raters)} raters agree at {' and '.join(measures)}.")
        return replace(report, details=details, findings=findings)

    def _criterion(self, name: str, raters: list[dict[str, float]]) -> _Criterion | None:
        marks: dict[str, list[float]] = {}
        for rater in raters:
            for item, mark in rater.items():
                marks.setdefault(item, []).append(mark)
        rows = enumerate(zip(*self._items.values(), strict=True))
        complete = sorted(
            {row: place for place, row in rows if set(row) <= marks.keys()}.values()
        )  # a repeat counts once
        if not complete:
            warnings.warn(f"{name} left out: no utterance has a mark for every system's reply", stacklevel=2)
            return None
        by_system = {system: [marks[items[row]] for row in complete] for system, items in self._items.items()}
        return _Criterion(raters, agreement.alpha(list(marks.values())), complete, by_system)

    def _statistics(self, system: str) -> dict[str, Statistic]:
        statistics = {}
        for name, criterion in self._criteria.items():
            sheets, alpha = len(criterion.raters), criterion.alpha
            signature = f"sheets:{sheets}" + ("" if alpha is None else f"|krippendorff-alpha:{alpha:.2f}")
            caveat = f"{name} is the mean mark in {sheets} sheet(s), over {len(criterion.rows):,} utterances"
            scores = {name: criterion.means(system)}
            if name == CRITERION:
                caveat += "".join(f"; {share} is the percent rated {low} or more" for share, low in _SHARES.items())
                marks = [np.array(own) for own in criterion.marks[system]]
                scores = {
                    share: [100 * np.mean(own >= low) for own in marks] for share, low in _SHARES.items()
                } | scores
            for score, values in scores.items():
                statistic = Statistic.ratio(np.array(values), 1, signature, caveat)
                statistics[score] = statistic.spread(criterion.rows, self._total)
        return statistics
