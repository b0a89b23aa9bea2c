import numpy as np
import pytest

from hf_relatedness import Quality, Scorer
from hf_relatedness.rater.model import Rater

ORDERS = [
    ("My cat has been missing since Friday.", "Oh no, have you put up posters nearby?", "I'm so glad to hear that!"),
    ("I won the school chess cup!", "Congratulations! How long have you played chess?", "I'm sorry to hear that."),
    ("We are moving to Lisbon.", "Lisbon is a lovely city. When do you move?", "Lisbon Lisbon Portugal move house."),
]


def test_the_same_reply_makes_sense_after_good_news_and_less_after_bad():
    conversations = [["I got the job!"], ["My cat died last night."]]
    glad, sorry = (
        Rater.loaded().chances(conversations, [f"I'm so {mood} to hear that."] * 2) for mood in ("glad", "sorry")
    )
    assert glad[0, 0] - glad[1, 0] > 0.2 < sorry[1, 0] - sorry[0, 0]


def test_a_fitting_reply_beats_the_wrong_mood_and_a_heap_of_related_words():
    messages, good, bad = zip(*ORDERS, strict=True)
    conversations = [[message] for message in messages]
    better, worse = (Rater.loaded().chances(conversations, replies) for replies in (good, bad))
    assert (better > worse).all()
    alone = [Rater.loaded().chances([own], [reply])[0] for own, reply in zip(conversations, good, strict=True)]
    np.testing.assert_allclose(alone, better, atol=1e-5)


def test_quality_is_the_mean_chance_of_good_and_an_empty_reply_has_none():
    message, reply, _ = ORDERS[0]
    expected = 100 * Rater.loaded().chances([[message]], [reply])[0, 1] / 2
    found = Quality().compute(predictions=[reply, ""], utterances=[message] * 2)
    assert found["quality"] == pytest.approx(expected, abs=1e-3)
    japanese = Scorer(["quality"], language="ja").statistics({"": ["はい"]}, ["猫が好き"], None, ["quality"])
    assert japanese[1] == {"quality": "the rater reads English only"}
