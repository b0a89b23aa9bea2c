"""The measured rows beside the paper's, as Markdown and as a picture. `reports` has a `Report` for each strategy."""

from rows import PAPER, PAPER_METRICS, TITLES, VARIANTS, published

from hf_relatedness.base import plots, text_tables
from hf_relatedness.metrics.names import METRICS
from hf_relatedness.metrics.report import figure

_FINDINGS = ("dist-2", "pmi", "bleu-1")


def as_markdown(reports):
    first = next(iter(reports.values()))
    ours = [name for name in first.signatures if name not in PAPER_METRICS]
    return "\n\n".join(
        [
            f"Replies to {first.rows:,} test utterances. The paper's figures are in brackets.",
            _table(reports, PAPER_METRICS),
            "Each row over its baseline, with the 95% interval of the difference, and the paper's ratio in brackets:",
            _ratios(reports),
            "The on-topic rate, which no row steers by, and the guards:",
            _table(reports, ours),
            *map(text_tables.escaped, first.notes()),
            "Signatures:",
            "\n".join(f"    {signature}" for signature in first.signatures.values()),
        ]
    )


def _table(reports, names):
    rows = [["", *map(METRICS.get, names)]]
    for strategy, report in reports.items():
        for variant, scores in report.scores.items():
            theirs = published(strategy, variant)
            cells = [figure(n, scores[n]) + (f" ({figure(n, theirs[n])})" if n in theirs else "") for n in names]
            rows.append([VARIANTS[variant].title or TITLES[strategy], *cells])
    return text_tables.markdown(rows)


def _ratios(reports):
    rows = [["", *map(METRICS.get, _FINDINGS)]]
    for strategy, report in reports.items():
        for variant, differences in report.differences.items():
            rows.append([f"{TITLES[strategy]} {VARIANTS[variant].title}"])
            for name in _FINDINGS:
                _, low, high = (figure(name, number, "+") for number in differences[name])
                theirs = f" ({_published_ratio(strategy, name):.2f}×)" if published(strategy, variant) else ""
                rows[-1].append(f"{_ratio(report, variant, name):.2f}× [{low}, {high}]{theirs}")
    return text_tables.markdown(rows)


def _ratio(report, variant, name):
    base = report.scores["base"][name]
    return report.scores[variant][name] / base if base else float("nan")


def _published_ratio(strategy, name):
    return published(strategy, "paper")[name] / published(strategy, "base")[name] if strategy in PAPER else float("nan")


def plot(reports, path):
    with plots.figure(path, (11, 4.6)) as drawing:
        panels = drawing.subplots(1, len(_FINDINGS), sharey=True)
        for axes, name in zip(panels, _FINDINGS, strict=True):
            series = {
                "the paper's Table 2": [_published_ratio(strategy, name) for strategy in reports],
                "here, the paper's form": [_ratio(report, "paper", name) for report in reports.values()],
                "here, the default form": [_ratio(report, "default", name) for report in reports.values()],
            }
            for place, ((label, ratios), colour) in enumerate(zip(series.items(), ("0.7", "C0", "C1"), strict=True)):
                rows = [row + (place - 1) * 0.27 for row in range(len(reports))]
                axes.barh(rows, [ratio - 1 for ratio in ratios], 0.27, left=1, color=colour, label=label)
            axes.axvline(1, color="black", linewidth=0.8)
            axes.use_sticky_edges = False
            axes.set(xlabel=f"{METRICS[name]}, times the baseline's")
            axes.grid(axis="x", alpha=0.3)
        panels[0].set_yticks(range(len(reports)), map(TITLES.get, reports))
        panels[0].invert_yaxis()
        drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
        drawing.suptitle("What the enhancer does under each strategy")
