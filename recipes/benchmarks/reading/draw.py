"""Draw conversations from real chat for a blind reading: as many openings as stretches of three turns.

They are printed as JSON Lines of role/content messages, for `hf-relatedness reply --history`.
"""

import argparse
import gzip
import json
import random
from itertools import groupby
from pathlib import Path


def dialogues_of(path):
    """The utterances of each dialogue that is long enough."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        groups = groupby((json.loads(line) for line in file if line.strip()), lambda pair: pair["dialogue"])
        return [turns for _, pairs in groups if len(turns := [pair["utterance"] for pair in pairs]) > 3]


def drawn(dialogues, count, shuffler):
    for number, turns in enumerate(shuffler.sample(dialogues, count)):
        start = shuffler.randrange(len(turns) - 2) * (number % 2)
        stretch = turns[start : start + 1 + 2 * (number % 2)]
        yield [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(stretch)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+", help=".jsonl or .jsonl.gz, with utterance and dialogue")
    parser.add_argument("--count", type=int, default=40, help="conversations to draw from each file")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shuffler = random.Random(arguments.seed)
    for path in arguments.files:
        dialogues = dialogues_of(path)
        if not 0 <= arguments.count <= len(dialogues):
            parser.error(f"{path} has {len(dialogues):,} dialogues of over three pairs; --count is {arguments.count:,}")
        for messages in drawn(dialogues, arguments.count, shuffler):
            print(json.dumps({"messages": messages}))


if __name__ == "__main__":
    main()
