"""Relevance against each guard, as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING

from hf_relatedness.base import plots
from hf_relatedness.metrics.names import GUARDS, METRICS

if TYPE_CHECKING:
    from hf_relatedness.tuning.search import Tuning


def plot_trade_off(tuning: "Tuning", path: Path) -> None:
    plain, best, relevance = tuning.trials[0], tuning.best, tuning.relevance
    guards = [name for name in (*GUARDS, "dist-2") if name in plain.scores]
    families: dict[str, list[tuple[float, dict[str, float]]]] = {}
    for trial in tuning.trials:
        if trial.point:
            families.setdefault(trial.point.family, []).append((trial.point.alpha, trial.scores))

    with plots.figure(path, (2.9 * len(guards), 4.2)) as figure:
        panels = figure.subplots(1, len(guards), sharey=True)
        for axes, guard in zip(panels, guards, strict=True):
            for family, steps in families.items():
                places = [(scores[guard], scores[relevance]) for _, scores in steps]
                axes.plot(*zip(*places, strict=True), "o-", markersize=4, label=family)
                for (alpha, _), place in zip(steps, places, strict=True):
                    axes.annotate(f"{alpha:g}", place, (4, 3), textcoords="offset points", fontsize=8)
            axes.plot(plain.scores[guard], plain.scores[relevance], "ks", label="plain")
            axes.plot(best.scores[guard], best.scores[relevance], "ro", markersize=14, fillstyle="none", label="chosen")
            axes.margins(0.12)
            left, right = axes.get_xlim()
            lowest, highest = tuning.limits.ranges(plain.scores).get(guard, (left, right))
            for span in ((left, max(left, lowest)), (min(right, highest), right)):
                axes.axvspan(*span, color="red", alpha=0.08, linewidth=0)
            axes.set(xlim=(left, right), xlabel=METRICS[guard])
            axes.grid(alpha=0.3)
        panels[0].set_ylabel(f"{METRICS[relevance]} (a proxy)")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
        figure.suptitle("Relevance against its guards. Numbers are alpha; shading is past the limit.")
