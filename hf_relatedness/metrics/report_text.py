"""A report as a table, for a terminal or for Markdown."""

from typing import TYPE_CHECKING

from hf_relatedness.base import text_tables
from hf_relatedness.metrics.bootstrap import RESAMPLES
from hf_relatedness.metrics.names import METRICS

if TYPE_CHECKING:
    from hf_relatedness.metrics.report import Difference, Report

_SMALL = {"nist", "pmi", "ent", "surprisal"}


def as_text(report: "Report") -> str:
    notes = map(text_tables.plain, [*_legend(report), *report.notes()])
    signatures = map(text_tables.plain, report.signatures.values())
    return "\n".join([text_tables.aligned(_cells(report)), "", *notes, "", *signatures])


def as_markdown(report: "Report") -> str:
    notes = [f"- {text_tables.escaped(note)}" for note in [*_legend(report), *report.notes()]]
    signatures = [f"    {text_tables.plain(signature)}" for signature in report.signatures.values()]
    return "\n".join([text_tables.markdown(_cells(report)), "", *notes, "", "Signatures:", "", *signatures])


def figure(name: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}z.{3 if name in _SMALL else 2}f}"


def difference_text(name: str, difference: "Difference") -> str:
    value, low, high = (figure(name, number, "+") for number in difference)
    return f"{value} [{low}, {high}]{'*' if difference.is_clear else ' '}"


def _cells(report: "Report") -> list[list[str]]:
    columns = [["", *(METRICS.get(name, name) for name in report.signatures)]]
    for system, scores in report.scores.items():
        columns.append([system, *(figure(*score) for score in scores.items())])
        if system in report.differences:
            columns.append(["difference ", *(difference_text(*pair) for pair in report.differences[system].items())])
    return [list(row) for row in zip(*columns, strict=True)]


def _legend(report: "Report") -> list[str]:
    lines = [
        f"{report.rows:,} replies{' each' * bool(report.differences)}. Automatic scores are proxies; read replies too."
    ]
    if report.differences:
        lines.append(
            f"Differences are from the first column, with 95% intervals from {RESAMPLES:,} paired resamples "
            f"(seed {report.seed}); a star marks those that exclude 0."
        )
    return lines
