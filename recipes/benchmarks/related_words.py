"""Do related words rise, and loops not? Runs `hf-relatedness reply` plain and with each index, and counts.

Related: distinct words of a reply that the index relates to its utterance. That is what steering aims at, so it shows
that steering works, and is only a proxy for a better reply. Loops: replies that hold some three words in a row twice,
or one word twice running. Echo: the share of the replies' content words that come from their utterances.
"""

import argparse
import json
import random
import statistics
from itertools import pairwise
from pathlib import Path

from hf_relatedness import RelatednessIndex
from hf_relatedness.cli import main as command
from hf_relatedness.data.dialogue import read_exchanges
from hf_relatedness.lexicon import is_content
from hf_relatedness.words import split

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2", "google/flan-t5-small"]


def loops(words: list[str]) -> bool:
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(triples)) < len(triples) or any(first == second for first, second in pairwise(words))


def measures(path: Path, index: RelatednessIndex) -> list[str]:
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    pairs = [(split(row["utterance"], index.language), split(row["reply"], index.language)) for row in rows]
    related = statistics.mean(len(index.explain_reply(row["utterance"], row["reply"])) for row in rows)
    echo = statistics.mean(word in asked for asked, words in pairs for word in words if is_content(word))
    looping = statistics.mean(loops(words) for _, words in pairs)
    return [f"{related:.2f}", f"{looping:.1%}", f"{echo:.0%}", f"{statistics.mean(len(w) for _, w in pairs):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--input", type=Path, required=True, help="a dialogue file to draw utterances from")
    parser.add_argument("--index", required=True, help="an index folder, to run beside the default index")
    parser.add_argument("--output", type=Path, required=True, help="a folder for the replies")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()

    arguments.output.mkdir(parents=True, exist_ok=True)
    sample = arguments.output / "utterances.jsonl"
    drawn = random.Random(0).sample(list(read_exchanges(arguments.input)), arguments.count)
    sample.write_text("".join(json.dumps(exchange._asdict()) + "\n" for exchange in drawn))

    def reply(model: str, name: str, *flags: str) -> Path:
        path = arguments.output / f"{Path(model).name}.{name}.jsonl"
        if status := command(["reply", "--model", model, "--input", str(sample), "--output", str(path), *flags]):
            raise SystemExit(status)
        return path

    indexes = {
        "default": (RelatednessIndex.from_encoder(), []),
        "corpus": (RelatednessIndex.from_pretrained(arguments.index), ["--index", arguments.index]),
    }
    print("| Model | Index | Related words | Loops | Echo | Words |\n|---|---|---|---|---|---|")
    for model in arguments.models:
        plain = reply(model, "plain", "--plain")
        for name, (index, flags) in indexes.items():
            changes = zip(measures(plain, index), measures(reply(model, name, *flags), index), strict=True)
            print(f"| {Path(model).name} | {name} | {' | '.join(map(' → '.join, changes))} |", flush=True)


if __name__ == "__main__":
    main()
