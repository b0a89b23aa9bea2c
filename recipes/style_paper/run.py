"""Base, Mixed and Transfer of Akama et al. in Japanese, and Transfer at a lower strength and with steering.

Everything that is finished is kept in --work, so the same command goes on after a stop.
"""

import argparse
from pathlib import Path

import pretraining
from scores import HEADER, NAMES, about, cells, drawn, kept, utterances

from hf_relatedness import (
    Dialogues,
    RelatednessIndex,
    Responder,
    Scorer,
    Strategy,
    StyleSettings,
    train_style,
)
from hf_relatedness.base import terminal, text_tables

BEAM = Strategy({"num_beams": 10, "length_penalty": 1.0, "early_stopping": True})  # the paper's, for evaluation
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

    def styled(self, style, pairs, suffix="", **options):
        """It replies as in the paper, unless `options` say otherwise."""
        name = f"paper-{style.name}-{len(pairs)}"

        def model():
            if not (self.work / name / "style.json").exists():
                train_style(self.base, pairs, self.work / name, StyleSettings("paper"), compare=False)
            return self.work / name

        return self.replies(name + suffix, model, **{"plain": True, "strategy": BEAM} | options)

    def scores(self, style):
        """The statistics of the table's rows, and a note on the classifier."""
        pairs = drawn(Dialogues(style), None)
        table = {
            "Base": self.replies("base", lambda: self.base, plain=True, strategy=BEAM),
            "Mixed": self.replies(
                f"mixed-{style.name}", lambda: pretraining.mixed(self.arguments, style), plain=True, strategy=BEAM
            ),
            "Transfer": self.styled(style, pairs),
            "Transfer at 0.75": self.styled(style, pairs, "-0.75", style_strength=0.75),
            "Transfer, steered": self.styled(style, pairs, "-steered", plain=False, strategy="varied"),
        }
        lines = [line for _, line in pairs]
        scorer = Scorer(NAMES, language="ja", pool=self.pool, style_lines=lines, other_lines=self.others)
        statistics, _ = scorer.statistics(table, self.asked, None, NAMES)
        return statistics, about(style.name, lines, "ja", statistics["Base"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="general chat: a folder with train, valid and test")
    parser.add_argument("--styles", type=Path, nargs="+", required=True, help="a folder of pairs for each speaker")
    parser.add_argument("--graph", type=Path, help="for the index")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the models, replies and results")
    parser.add_argument("--epochs", type=int, default=2, help="of pretraining")
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=500, help="utterances to reply to")
    study = Study(arguments := parser.parse_args())
    by_style = {style.name: study.scores(style) for style in arguments.styles}
    rows = [["Style", "System", *HEADER]]
    for style, (table, _) in by_style.items():
        rows += [[style, system, *cells(own, table["Base"])] for system, own in table.items()]
    print(text_tables.markdown(rows), "", *(note for *_, note in by_style.values()), sep="\n")


if __name__ == "__main__":
    terminal.quiet_libraries()
    main()
