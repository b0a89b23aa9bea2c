"""Reproduce Table 2 of Aso, Takiguchi and Ariki: filter, train, index, decode, score.

Repeat the command to go on from where it stopped. docs/relatedness-paper.md says where to get the data.
"""

import argparse
import json
import random
import sys
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import corpus
import results
from rows import TITLES, VARIANTS

from hf_relatedness import (
    InputError,
    RecurrentSeq2SeqConfig,
    RelatednessIndex,
    Responder,
    Scorer,
    TrainingSettings,
    train_seq2seq,
)
from hf_relatedness.base import plots, terminal
from hf_relatedness.base.outputs import staged
from hf_relatedness.data.dialogue import read_pairs
from hf_relatedness.data.lines import require_file
from hf_relatedness.data.replies import read_reply_files


@dataclass(frozen=True)
class Size:
    train_pairs: int
    test_pairs: int
    max_new_tokens: int
    model: dict
    training: dict


SIZES = {
    "paper": Size(500_000, 1_000, 64, {}, {}),
    "smoke": Size(1_000, 20, 8, {"vocab_size": 500, "hidden_size": 16}, {"max_steps": 20, "learning_rate": 0.02}),
}
_MOST_VALIDATION_PAIRS = 5_000


def write_text(path, text):
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_rows(path, fields, rows):
    write_text(path, "".join(json.dumps(dict(zip(fields, row, strict=True))) + "\n" for row in rows))


def require_same_run(arguments):
    """Each stage is skipped where its output is there, so a folder must only ever see one set of inputs."""
    path, description = arguments.output / "run.json", {}
    for name in ("corpus", "graph", "vectors", "size", "epochs", "seed"):
        value = getattr(arguments, name)
        is_file = name in ("corpus", "graph", "vectors") and value and Path(value).exists()
        description[name] = str(Path(value).resolve()) if is_file else value
    if path.exists():
        before = json.loads(path.read_bytes())
        if changed := [name for name, value in description.items() if before.get(name) != value]:
            raise InputError(f"{arguments.output} holds a run with another --{changed[0]}; choose another --output")
    elif arguments.output.is_dir() and any(arguments.output.iterdir()):
        raise InputError(f"{arguments.output} holds other files; choose an empty or new --output")
    return lambda: write_text(path, json.dumps(description, indent=2))


def filtered_pairs(arguments, size, graph, begin):
    paths = [arguments.output / "pairs" / f"{name}.jsonl" for name in ("train", "valid", "test")]
    if not all(path.exists() for path in paths):
        train, valid, test = (corpus.one_hop_apart(pairs, graph()) for pairs in corpus.splits(arguments.corpus))
        test = list(test)
        kept = [
            list(islice(train, size.train_pairs)),
            list(islice(valid, min(size.train_pairs // 10, _MOST_VALIDATION_PAIRS))),
            random.Random(arguments.seed).sample(test, min(size.test_pairs, len(test))),
        ]
        for path, pairs in zip(paths, kept, strict=True):
            if not pairs:
                raise InputError(f"no {path.stem} pair has words that are neighbours in the graph")
        begin()
        for path, pairs in zip(paths, kept, strict=True):
            write_rows(path, ("utterance", "response"), pairs)
        terminal.note("Kept {:,} training, {:,} validation and {:,} test pairs.".format(*map(len, kept)))
    return paths


def trained_model(arguments, size, train, valid):
    folder = arguments.output / "model"
    if not (folder / "config.json").exists() or (folder / "training-checkpoints").exists():
        config = RecurrentSeq2SeqConfig.from_preset("aso", **size.model)
        settings = TrainingSettings.from_preset("aso", epochs=arguments.epochs, seed=arguments.seed, **size.training)
        train_seq2seq(train, folder, config, settings, valid=valid, vectors=arguments.vectors, language="en")
    return folder


def built_index(folder, train, graph, form):
    if not (folder / "config.json").exists():
        RelatednessIndex.from_corpus(train, graph(), form=form, language="en").save_pretrained(folder)
    return RelatednessIndex.from_pretrained(folder)


def reproduce(arguments):
    size, output = SIZES[arguments.size], arguments.output
    for path in filter(None, (arguments.graph, arguments.vectors)):
        require_file(path)
    graph = cache(lambda: corpus.entity_graph(arguments.graph))
    train, valid, test = filtered_pairs(arguments, size, graph, require_same_run(arguments))
    model = trained_model(arguments, size, train, valid)
    indexes = {form: built_index(output / f"index-{form}", train, graph, form) for form in ("paper", "default")}

    utterances, responses = zip(*read_pairs(test), strict=True)
    responder = Responder.from_pretrained(model, plain=True, max_new_tokens=size.max_new_tokens)
    scorer = Scorer(index=indexes["paper"], language="en", judge=arguments.judge, words_only=arguments.size == "smoke")
    reports = {}
    for strategy in TITLES:
        paths = {variant: output / "replies" / f"{strategy}.{variant}.jsonl" for variant in VARIANTS}
        for variant, (_, form, alpha, index) in VARIANTS.items():
            if not paths[variant].exists():
                row = responder.changed(index=indexes[index], strategy=strategy, form=form, alpha=alpha)
                replies = row.reply(utterances, seed=arguments.seed)
                rows = zip(utterances, replies, responses, strict=True)
                write_rows(paths[variant], ("utterance", "reply", "response"), rows)
        systems = dict(zip(VARIANTS, read_reply_files(list(paths.values())).replies.values(), strict=True))
        reports[strategy] = scorer.compare(systems, utterances, responses, seed=arguments.seed)
        terminal.note(f"{len(reports)} of {len(TITLES)} done: {TITLES[strategy]}")

    write_text(
        output / "table.json", json.dumps({name: report.to_dict() for name, report in reports.items()}, indent=2)
    )
    write_text(output / "table.md", results.as_markdown(reports) + "\n")
    if plots.can_plot():
        results.plot(reports, output / "table.png")
    else:
        terminal.note('warning: the plot needs the "plot" extra: pip install matplotlib')
    print(results.as_markdown(reports))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", required=True, help="a folder of train*, valid* and test* files, or a Hub data set")
    parser.add_argument("--graph", type=Path, required=True, help="ConceptNet triples, its dump, or resource.txt")
    parser.add_argument("--vectors", type=Path, help="GloVe text, which sets the embedding size")
    parser.add_argument("--output", type=Path, required=True, help="a folder for every stage's output")
    parser.add_argument(
        "--size", choices=SIZES, default="paper", help="smoke takes seconds, and only shows that it runs"
    )
    parser.add_argument("--epochs", type=int, default=20, help="the most; training also stops when it no longer helps")
    parser.add_argument("--seed", type=int, default=0, help="for the test pairs, training, sampling and the intervals")
    parser.add_argument("--judge", default="openai-community/gpt2", help="the model that gives surprisal")
    terminal.quiet_libraries()
    try:
        reproduce(parser.parse_args())
    except (InputError, OSError) as error:
        sys.exit(f"error: {terminal.printable(str(error))}")


if __name__ == "__main__":
    main()
