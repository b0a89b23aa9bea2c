"""Base, Mixed and Transfer of Akama et al. in Japanese, with our default beside them, and both scores by corpus size.

Everything that is finished is kept in --work, so the same command goes on after a stop.
"""

import argparse
import sys
from pathlib import Path

import pretraining

from hf_relatedness import (
    Dialogues,
    RelatednessIndex,
    Responder,
    Scorer,
    Strategy,
    StyleSettings,
    train_style,
)
from hf_relatedness.base import plots, terminal, text_tables

sys.path.append(str(Path(__file__).parents[1]))
from scored_styles import HEADER, NAMES, about, cells, drawn, interval, kept, utterances

BEAM = Strategy({"num_beams": 10, "length_penalty": 1.0, "early_stopping": True})  # the paper's, for evaluation
SIZES = (25, 50, 100, 200, 400)
FORMS = {"Transfer": "paper", "Default": "default"}
STRENGTHS = (("Transfer", 0.75), ("Default", 1.25))  # to compare at like rates of style
TOKENS = 40


class Study:
    def __init__(self, arguments):
        self.arguments, self.work = arguments, arguments.work
        self.base = pretraining.base(arguments)
        if not (self.work / "index").exists():
            RelatednessIndex.from_corpus(arguments.corpus, arguments.graph).save_pretrained(self.work / "index")
        self.index = RelatednessIndex.from_pretrained(self.work / "index")
        self.pool = utterances(arguments.corpus, arguments.split, 1_000)
        self.asked = self.pool[: arguments.count]
        others = utterances(arguments.corpus, "valid", 2_000)[1_000:]
        self.others = self.replies("others", lambda: self.base, others, plain=True)

    def replies(self, name, model, asked=None, **options):
        def make():
            return Responder.from_pretrained(model(), self.index, max_new_tokens=TOKENS, **options).reply(asked)

        asked = asked or self.asked
        return kept(self.work / "replies" / f"{name}.{self.arguments.split}.{len(asked)}.json", make)

    def styled(self, style, pairs, form, suffix="", **options):
        """The paper's model replies as in the paper, and ours as `reply` would, unless `options` say otherwise."""
        name = f"{form}-{style.name}-{len(pairs)}"

        def model():
            if not (self.work / name / "style.json").exists():
                train_style(self.base, pairs, self.work / name, StyleSettings(form), index=self.index, compare=False)
            return self.work / name

        usual = {"plain": True, "strategy": BEAM} if form == "paper" else {}
        return self.replies(name + suffix, model, **usual | options)

    def scores(self, style):
        """The statistics of the table's rows, and of each form at each size."""
        pairs = drawn(Dialogues(style), None)
        table = {
            "Base": self.replies("base", lambda: self.base, plain=True, strategy=BEAM),
            "Mixed": self.replies(
                f"mixed-{style.name}", lambda: pretraining.mixed(self.arguments, style), plain=True, strategy=BEAM
            ),
            **{system: self.styled(style, pairs, form) for system, form in FORMS.items()},
            "Default, unsteered": self.styled(style, pairs, "default", "-plain", plain=True),
            **{
                f"{system} at {strength}": self.styled(
                    style, pairs, FORMS[system], f"-{strength}", style_strength=strength
                )
                for system, strength in STRENGTHS
            },
            "Transfer, steered": self.styled(style, pairs, "paper", "-steered", plain=False, strategy="varied"),
        }
        sizes = [size for size in SIZES if size < len(pairs) and self.arguments.by_size] + [len(pairs)]
        sized = {
            (system, size): self.styled(style, pairs[:size], form) for system, form in FORMS.items() for size in sizes
        }
        lines = [line for _, line in pairs]
        scorer = Scorer(NAMES, language="ja", pool=self.pool, style_lines=lines, other_lines=self.others)
        statistics, _ = scorer.statistics(table | sized, self.asked, None, NAMES)
        note = about(style.name, lines, "ja", statistics["Base"])
        return {system: statistics[system] for system in table}, {key: statistics[key] for key in sized}, note


def plot(by_style, path):
    with plots.figure(path, (9, 3 * len(by_style))) as figure:
        grid = figure.subplots(len(by_style), 2, squeeze=False, sharey="col")
        for row, (style, (table, sized, _)) in zip(grid, by_style.items(), strict=True):
            for axes, (name, label) in zip(row, {"in-style": "in style", "relevant": "relevant"}.items(), strict=True):
                for system in FORMS:
                    points = {size: own[name] for (its, size), own in sized.items() if its == system}
                    axes.plot(list(points), [point.value for point in points.values()], "o-", label=system)
                    axes.fill_between(list(points), *zip(*map(interval, points.values()), strict=True), alpha=0.2)
                axes.axhline(table["Base"][name].value, color="grey", linestyle="--", label="Base")
                axes.set(xscale="log", xlabel="style pairs", ylabel=f"{label} (%)", title=style)
                axes.set_xticks(list(points), list(points))
                axes.minorticks_off()
                axes.grid(alpha=0.3)
        grid[0, 0].legend()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="general chat: a folder with train, valid and test")
    parser.add_argument("--styles", type=Path, nargs="+", required=True, help="a folder of pairs for each speaker")
    parser.add_argument("--graph", type=Path, help="for the index")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the models, replies and results")
    parser.add_argument("--epochs", type=int, default=2, help="of pretraining")
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=500, help="utterances to reply to")
    parser.add_argument("--by-size", action=argparse.BooleanOptionalAction, default=True)
    study = Study(arguments := parser.parse_args())
    by_style = {style.name: study.scores(style) for style in arguments.styles}
    rows = [["Style", "System", *HEADER]]
    for style, (table, _, _) in by_style.items():
        rows += [[style, system, *cells(own, table["Base"])] for system, own in table.items()]
    print(text_tables.markdown(rows), "", *(note for *_, note in by_style.values()), sep="\n")
    plot(by_style, arguments.work / "by-size.png")


if __name__ == "__main__":
    terminal.quiet_libraries()
    main()
