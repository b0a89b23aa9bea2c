"""Replies kept on disk, and their scores with 95% intervals."""

import json
import random

import numpy as np

from hf_relatedness import Dialogues
from hf_relatedness.base.outputs import staged
from hf_relatedness.metrics.bootstrap import paired_intervals
from hf_relatedness.metrics.names import METRICS
from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic
from hf_relatedness.metrics.stock_replies import commonest_opening

NAMES = ["in-style", "relevant", "distinct-replies", "opening", "copied", "echo"]
HEADER = [*(METRICS[name] for name in NAMES[:2]), "Of the base's", *(METRICS[name] for name in NAMES[2:])]


def drawn(items, count):
    """The same items for the same count, and fewer are among more."""
    items = list(dict.fromkeys(items))
    random.Random(0).shuffle(items)
    return items[:count]


def utterances(corpus, split, count):
    return drawn((utterance for utterance, _ in Dialogues(corpus, split=split)), count)


def kept(path, make):
    if not path.exists():
        made = make()
        with staged(path) as draft:
            draft.write_text(json.dumps(made, indent=0, ensure_ascii=False), encoding="utf-8")
    return json.loads(path.read_bytes())


def interval(statistic):
    nothing = Statistic.ratio(np.zeros(len(statistic.rows)), 1, "")
    return paired_intervals([(nothing, statistic)])[0]


def cells(own, base):
    """For HEADER, from one system's statistics and the base model's."""
    share = Statistic.ratio(100 * own["relevant"].rows[:, 0], base["relevant"].rows[:, 0], "")
    ranged = [
        "{:.0f} [{:.0f}, {:.0f}]".format(s.value, *interval(s)) for s in (own["in-style"], own["relevant"], share)
    ]
    echo = "{:.1f} [{:.1f}, {:.1f}]".format(own["echo"].value, *interval(own["echo"]))
    return [*ranged, *(f"{own[name].value:.1f}" for name in NAMES[2:-1]), echo]


def about(name, lines, language, statistics):
    opening = commonest_opening(Sample(lines, None, None, language)).value
    return f"{name}: {opening:.1f}% of the speaker's lines have the commonest opening; {statistics['in-style'].caveat}."
