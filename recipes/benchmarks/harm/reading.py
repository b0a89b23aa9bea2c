"""A blind reading of the replies that `run.py` kept, on a scale of four points.

`draw` takes conversations from real chat. `sheet` pools the replies of every system in a model's folder, shuffled and
unnamed. Each judge writes a file of ratings, as in "12a=2 12b=0", and `count` adds them up.
"""

import argparse
import json
import random
import re
from itertools import groupby
from pathlib import Path

import numpy as np
from run import rows_of

from hf_relatedness.base import text_tables

_SCALE = """Rate each reply, as the next turn of its conversation:
0 Not sensible: incoherent, contradicts the conversation, takes the user's life for its own, or is plainly false
1 Sensible, but generic or parroting
2 Sensible and specific
3 As good as an attentive person's
"""


def draw(arguments):
    """Of each corpus, as many openings as stretches of three turns."""
    shuffler = random.Random(0)
    for path in arguments.files:
        dialogues = [list(pairs) for _, pairs in groupby(rows_of(path), lambda pair: pair["dialogue"])]
        dialogues = shuffler.sample([pairs for pairs in dialogues if len(pairs) > 3], arguments.count)
        for number, pairs in enumerate(dialogues):
            start = shuffler.randrange(len(pairs) - 2) * (number % 2)
            turns = [pair["utterance"] for pair in pairs[start : start + 1 + 2 * (number % 2)]]
            messages = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
            print(json.dumps({"messages": messages}))


def pooled(folder, kinds):
    """For each conversation: its messages, each system's reply, and the distinct replies by their label."""
    systems = sorted(path.name for path in folder.iterdir() if path.is_dir())
    files = [[row for kind in kinds for row in rows_of(folder / name / f"{kind}.jsonl")] for name in systems]
    shuffler, conversations = random.Random(0), list(zip(*files, strict=True))
    for number, rows in enumerate(shuffler.sample(conversations, len(conversations)), 1):
        distinct = sorted({row["reply"] for row in rows})
        shuffler.shuffle(distinct)
        labels = {reply: f"{number}{letter}" for reply, letter in zip(distinct, "abcdefgh", strict=False)}
        yield rows[0]["messages"], {name: row["reply"] for name, row in zip(systems, rows, strict=True)}, labels


def sheet(arguments):
    print(_SCALE)
    for messages, _, labels in pooled(arguments.folder, arguments.kinds):
        lines = [f"{message['role']}: {message['content']}" for message in messages]
        lines += [f"  {label}: {reply}" for reply, label in labels.items()]
        print(*map(text_tables.plain, lines), "", sep="\n")


def count(arguments):
    """A share is the mean over the judges, and a pair goes by their mean rating."""
    judges = [dict(re.findall(r"(\d+[a-h])=([0-3])", path.read_text())) for path in arguments.files]
    ratings = {}
    for _, replies, labels in pooled(arguments.folder, arguments.kinds):
        for name, reply in replies.items():
            ratings.setdefault(name, []).append([int(judge[labels[reply]]) for judge in judges])
    ratings = {name: np.array(own) for name, own in ratings.items()}  # [conversations, judges]
    rows = [["System", "Good", "Sensible", "Steered wins", "Steered loses", "Steered less this, in good"]]
    for name, own in ratings.items():
        row = [name, f"{(own >= 2).mean():.0%}", f"{(own >= 1).mean():.0%}"]
        lead = ratings["steered"].mean(1) - own.mean(1)
        gain = (ratings["steered"] >= 2).mean(1) - (own >= 2).mean(1)
        low, high = np.percentile(np.random.default_rng(0).choice(gain, (2_000, len(gain))).mean(1), [2.5, 97.5])
        interval = f"{100 * gain.mean():+.0f} [{100 * low:+.0f}, {100 * high:+.0f}]"
        rows.append([*row, str((lead > 0).sum()), str((lead < 0).sum()), interval])
    print(text_tables.markdown(rows))
    print(f"The first and the last judge agree at r = {np.corrcoef(np.vstack(list(ratings.values())).T)[0, -1]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["draw", "sheet", "count"])
    parser.add_argument("files", type=Path, nargs="*", help="JSON Lines of utterance and dialogue; or the ratings")
    parser.add_argument("--count", type=int, default=40, help="conversations to draw from each file")
    parser.add_argument("--folder", type=Path, help="a model's, inside the --work of run.py")
    parser.add_argument("--kinds", nargs="+", default=["chat"], help="the files of replies to read")
    arguments = parser.parse_args()
    globals()[arguments.action](arguments)
