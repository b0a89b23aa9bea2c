import json
import random

import pytest

from hf_relatedness import InStyleRate, Scorer, StockReplies
from hf_relatedness.cli import main

THINGS = [
    f"{colour} {thing}"
    for colour in ("red", "old", "new", "big", "wet")
    for thing in ["hat", "cup", "dog", "car", "box", "pen", "map", "bed"]
]
LINES = [f"Prithee, hast thou seen mine {thing}?" for thing in THINGS]
OTHERS = [f"Hey, did you see my {thing}?" for thing in THINGS]


def test_stock_replies_by_hand():
    lines = ["Very true.", "I say that one two three four five six seven eight."]
    replies = [
        "very true!",
        "Very true.",
        "Very good",
        "So that one two three four five six seven, yes",
        "that one two",
    ]
    scores = StockReplies(style_lines=lines, language="en").compute(predictions=replies)
    assert [scores[name] for name in ("distinct-replies", "opening", "copied")] == [80, 40, 60]


def test_the_classifier_tells_the_voice_and_states_its_accuracy():
    replies = ["Hast thou a laptop, prithee ?", "Did you get a laptop?", "", "Thou hast mine coat."]
    with pytest.warns(UserWarning, match="accepts 100% of the speaker's held-out lines, and 0% of the others"):
        scores = InStyleRate(style_lines=LINES, other_lines=OTHERS, language="en").compute(predictions=replies)
    assert scores["in-style"] == 50


def test_a_classifier_of_like_lines_admits_that_it_is_guessing():
    lines = random.Random(0).sample([f"{first} by the {second}" for first in THINGS for second in THINGS], 1_000)
    report = Scorer(["in-style"], style_lines=lines[:500], other_lines=lines[500:], language="en").compare({"a": lines})
    assert 30 < int(report.caveats[0].split("accepts ")[1].split("%")[0]) < 70


def test_evaluate_adds_the_scores_of_style_when_given_a_speaker(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "play.txt").write_text("".join(f"BOB: {a}\nWILL: {b}\n" for a, b in zip(OTHERS, LINES, strict=True)))
    rows = [{"utterance": other, "reply": line} for other, line in zip(OTHERS, LINES[:10] + OTHERS[10:], strict=True)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    scores = []
    for flags in ("", "--style-lines play.txt --speaker will"):
        assert main(f"evaluate a.jsonl --json --words-only {flags}".split()) == 0
        scores.append(json.loads(capsys.readouterr().out)["a.jsonl"])
    assert "in-style" not in scores[0] | scores[0]["left-out"]
    assert (scores[1]["in-style"], scores[1]["copied"], scores[1]["opening"]) == (25, 25, 75)


def test_relevant_counts_the_echo_that_on_topic_deletes():
    utterances = ["My laptop died again.", "We are going to Italy.", "The soup needs salt.", "I sold my horse."]
    statistics, _ = Scorer(["relevant"]).statistics({"echo": utterances}, utterances, None, ["relevant", "on-topic"])
    assert [own.value for own in statistics["echo"].values()] == [100, 0]
