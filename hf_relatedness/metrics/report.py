"""The scores of several systems, and their differences from the first, as numbers and as a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NamedTuple, Self

from hf_relatedness.base import text_tables
from hf_relatedness.metrics.bootstrap import RESAMPLES, paired_intervals
from hf_relatedness.metrics.names import METRICS
from hf_relatedness.metrics.statistic import Statistic

_FEWEST_TO_TRUST = 30
_SMALL = {"nist", "pmi", "ent", "surprisal"}


class Difference(NamedTuple):
    value: float
    low: float  # of the 95% interval
    high: float

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Report:
    scores: dict[str, dict[str, float]]  # by system, then metric
    differences: dict[str, dict[str, Difference]]  # of each system but the first
    signatures: dict[str, str]  # by metric
    left_out: dict[str, str]  # metric -> why
    caveats: list[str]
    rows: int
    seed: int
    details: dict[str, dict[str, Any]] = field(default_factory=dict)  # by system: more for its JSON than scores
    findings: list[str] = field(default_factory=list)  # the same in words, for under the table

    @classmethod
    def of(cls, statistics: Mapping[str, Mapping[str, Statistic]], left_out: dict[str, str], seed: int = 0) -> Self:
        (baseline, first), *others = statistics.items()
        scores = {system: {name: own[name].value for name in first} for system, own in statistics.items()}
        intervals = iter(paired_intervals([(first[name], own[name]) for _, own in others for name in first], seed))
        differences = {
            system: {
                name: Difference(scores[system][name] - scores[baseline][name], *next(intervals)) for name in first
            }
            for system, _ in others
        }
        signatures = {name: signed(name, statistic) for name, statistic in first.items()}
        caveats = list(dict.fromkeys(statistic.caveat for statistic in first.values() if statistic.caveat))
        rows = max((len(statistic.rows) for statistic in first.values()), default=0)
        if others and rows < _FEWEST_TO_TRUST:
            caveats.append(f"intervals from fewer than {_FEWEST_TO_TRUST} replies are too narrow to trust")
        return cls(scores, differences, signatures, left_out, caveats, rows, seed)

    def notes(self) -> list[str]:
        """What was left out and why, and what else a reader must know."""
        reasons = dict.fromkeys(self.left_out.values())
        lacking = {reason: [name for name, why in self.left_out.items() if why == reason] for reason in reasons}
        return [f"{', '.join(names)} left out: {reason}" for reason, names in lacking.items()] + self.caveats

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """`{system: {metric: score, "signatures": {...}}}`, with `differences` and `left-out` if there are any."""
        result: dict[str, dict[str, Any]] = {system: dict(scores) for system, scores in self.scores.items()}
        for system, differences in self.differences.items():
            result[system]["differences"] = {name: difference._asdict() for name, difference in differences.items()}
        for system, entry in result.items():
            entry |= self.details.get(system, {})
            entry["signatures"] = dict(self.signatures)
            if system in self.differences:
                entry["signatures"]["differences"] = f"paired-bootstrap|95%|resamples:{RESAMPLES}|seed:{self.seed}"
            if self.left_out:
                entry["left-out"] = self.left_out
        return result

    def to_markdown(self) -> str:
        notes = [f"- {text_tables.escaped(note)}" for note in [*self.findings, *self._legend(), *self.notes()]]
        signatures = [f"    {text_tables.plain(signature)}" for signature in self.signatures.values()]
        return "\n".join([text_tables.markdown(self._cells()), "", *notes, "", "Signatures:", "", *signatures])

    def __str__(self) -> str:
        notes = map(text_tables.plain, [*self.findings, *self._legend(), *self.notes()])
        signatures = map(text_tables.plain, self.signatures.values())
        return "\n".join([text_tables.aligned(self._cells()), "", *notes, "", *signatures])

    def _cells(self) -> list[list[str]]:
        columns = [["", *(METRICS.get(name, name) for name in self.signatures)]]
        for system, scores in self.scores.items():
            columns.append([system, *(figure(*score) for score in scores.items())])
            if system in self.differences:
                columns.append(["difference ", *(difference_text(*pair) for pair in self.differences[system].items())])
        return [list(row) for row in zip(*columns, strict=True)]

    def _legend(self) -> list[str]:
        lines = [
            f"{self.rows:,} replies{' each' * bool(self.differences)}. Automatic scores are proxies; read replies too."
        ]
        if self.differences:
            lines.append(
                f"Differences are from the first column, with 95% intervals from {RESAMPLES:,} paired resamples "
                f"(seed {self.seed}); a star marks those that exclude 0."
            )
        return lines


def figure(name: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}z.{3 if name in _SMALL else 2}f}"


def difference_text(name: str, difference: Difference) -> str:
    value, low, high = (figure(name, number, "+") for number in difference)
    return f"{value} [{low}, {high}]{'*' if difference.is_clear else ' '}"


def signed(name: str, statistic: Statistic) -> str:
    return f"{name}|{statistic.signature}|hf-relatedness:{version('hf-relatedness')}"
