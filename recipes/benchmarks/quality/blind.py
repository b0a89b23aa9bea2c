"""A blind reading of plain against steered replies, at the default length and under the default system prompt.

The first run writes `blind.txt` in --work, with the two replies of each pair in a random order. Put A, B or = after
each pair's number in a file of verdicts, as in "12A 13= 14B", and run again with --verdicts to count them. Of
several readers' files, the reply with more votes wins.
"""

import random
import re
from collections import Counter
from pathlib import Path

from scipy.stats import binomtest
from workbench import Workbench, parser_of

from hf_relatedness import terminal, text_tables

_TOKENS = 64


def pairs(bench):
    """(model, utterance, {letter: (method, reply)}), shuffled across models too."""
    each = bench.arguments.count // len(bench.corpora)
    start = -each * (bench.arguments.seed + 1)  # from the end, so apart from those that run.py scores
    asked = [utterance for corpus in bench.corpora for utterance in bench.utterances(corpus, "test")[start:][:each]]
    draw, found = random.Random(bench.arguments.seed), []
    for model in bench.arguments.models:
        replies = {method: bench.replies(model, None, method, None, asked, _TOKENS) for method in ("plain", "steered")}
        for row, utterance in enumerate(asked):
            shown = draw.sample([(method, own[row]) for method, own in replies.items()], 2)
            found.append((Path(model).name, utterance, dict(zip("AB", shown, strict=True))))
    return draw.sample(found, len(found))


def main():
    parser = parser_of(__doc__, count=50)
    parser.add_argument("--seed", type=int, default=0, help="for the order; each has other utterances")
    parser.add_argument("--verdicts", type=Path, nargs="+")
    bench = Workbench(parser.parse_args())
    found = dict(enumerate(pairs(bench), 1))
    differing = {number: pair for number, pair in found.items() if pair[2]["A"][1] != pair[2]["B"][1]}
    if bench.arguments.verdicts is None:
        lines = []
        for number, (_, utterance, shown) in differing.items():
            lines += [f"{number} {utterance}", *(f"  {letter}: {reply}" for letter, (_, reply) in shown.items())]
        (bench.arguments.work / "blind.txt").write_text(
            "\n".join(map(text_tables.plain, lines)) + "\n", encoding="utf-8"
        )
        return

    leads = Counter()  # votes for A, less those for B
    for path in bench.arguments.verdicts:
        votes = {int(number): letter for number, letter in re.findall(r"(\d+)([AB=])", path.read_text())}
        if votes.keys() != differing.keys():
            raise SystemExit(f"{path}: verdicts are missing or extra for {sorted(votes.keys() ^ differing.keys())}")
        leads.update({number: (letter == "A") - (letter == "B") for number, letter in votes.items()})
    verdicts = {number: "A" if lead > 0 else "B" for number, lead in leads.items() if lead}
    counts = {Path(model).name: Counter() for model in bench.arguments.models}
    for number, (model, _, shown) in found.items():
        counts[model][shown.get(verdicts.get(number), ["tie"])[0]] += 1
    rows = [["Model", "Steered wins", "Plain wins", "Ties", "Share of wins"]]
    for model, own in counts.items():
        test = binomtest(own["steered"], max(1, own["steered"] + own["plain"]))
        low, high = test.proportion_ci(method="wilson")
        share = f"{test.statistic:.0%} [{low:.0%}, {high:.0%}]"
        rows.append([model, *(str(own[outcome]) for outcome in ("steered", "plain", "tie")), share])
    print(text_tables.markdown(rows))


if __name__ == "__main__":
    terminal.quiet_libraries()
    main()
