"""Are the default replies more on topic than the model's own and than what users would try instead?

Needs `pip install --no-deps logits-processor-zoo`. Replies are kept in --work, so repeat the command to resume;
delete its `steered` folder after changing the steering.
"""

from pathlib import Path

import peers
from workbench import Workbench, parser_of

from hf_relatedness.base import terminal, text_tables
from hf_relatedness.metrics.report import Report


def systems_of(bench, model):
    """The system prompts to try. "Chat." suits a plain chat model; None is the default one."""
    return ["Chat.", None] if bench.generator(model)[1].chat_template else [None]


def conditions(bench):
    for model in bench.arguments.models:
        for system in systems_of(bench, model):
            for corpus in bench.corpora:
                pool = bench.utterances(corpus, "test")
                label = [Path(model).name, system or "default", corpus]
                yield label, model, system, pool[: bench.arguments.count], bench.scorer(model, tuple(pool))


def against_plain(bench):
    yield ["Model", "Prompt", "Corpus", "On topic", "Ratio", "Echo", "Repeats", "Surprisal", "Length"]
    for label, model, system, asked, scorer in conditions(bench):
        replies = {
            m: bench.replies(model, system, m, None, asked, bench.arguments.tokens) for m in ("plain", "steered")
        }
        report = scorer.compare(replies, asked)
        cells = []
        for name in ("on-topic", "echo", "repeats", "surprisal", "length"):
            digits, (_, low, high) = 2 if name == "surprisal" else 1, report.differences["steered"][name]
            change = " → ".join(f"{scores[name]:.{digits}f}" for scores in report.scores.values())
            cells.append(f"{change} [{low:+.{digits}f}, {high:+.{digits}f}]")
        ratio = report.scores["steered"]["on-topic"] / max(report.scores["plain"]["on-topic"], 1e-9)
        yield [*label, cells[0], f"{ratio:.1f}×", *cells[1:]]


def against_peers(bench):
    """A cell is the on-topic rate and the echo. Each peer's setting is chosen once for a model."""
    yield ["Model", "Prompt", "Corpus", "Steered", "Plain", *peers.SETTINGS, "Lead over the best"]
    for label, model, system, asked, scorer in conditions(bench):
        tokens, first = bench.arguments.tokens, systems_of(bench, model)[0]
        replies = {m: bench.replies(model, system, m, None, asked, tokens) for m in ("steered", "plain")}
        for peer in peers.SETTINGS:
            if peers.applies(peer, bench.generator(model)[0]):
                prompt = first if peer == "better prompt" else system  # which replaces it anyway
                replies[peer] = bench.replies(
                    model, prompt, peer, bench.best_setting(model, first, peer), asked, tokens
                )
        report = Report.of(*scorer.statistics(replies, asked, None, ["on-topic", "echo"]))
        cells = {name: f"{scores['on-topic']:.0f}, {scores['echo']:.0f}" for name, scores in report.scores.items()}
        value, low, high = max(own["on-topic"] for own in report.differences.values())
        lead = f"{-value:+.0f} [{-high:+.0f}, {-low:+.0f}]"
        yield [*label, *(cells.get(name, "") for name in ("steered", "plain", *peers.SETTINGS)), lead]


def main():
    tables = {"plain": against_plain, "peers": against_peers}
    parser = parser_of(__doc__, count=500)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument(
        "--valid-count", type=int, default=64, help="validation utterances of each corpus, for the peers"
    )
    parser.add_argument("--tokens", type=int, default=24, help="the longest reply")
    terminal.quiet_libraries()
    bench = Workbench(parser.parse_args())
    for name in bench.arguments.tables:
        print(text_tables.markdown(list(tables[name](bench))), end="\n\n", flush=True)
    for (model, peer), setting in bench.chosen.items():
        print(f"{Path(model).name}, {peer}: {setting}")


if __name__ == "__main__":
    main()
