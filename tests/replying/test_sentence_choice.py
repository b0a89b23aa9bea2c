"""The engine is played by hand, and so is the rater."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

from hf_relatedness import Strategy
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.rater.model import Rater
from hf_relatedness.replying.sentence_choice import SentenceChoice
from hf_relatedness.runtimes.base import Job
from hf_relatedness.tokens.vocabulary import Vocabulary

END = "<|im_end|>"
GENERIC, SPECIFIC = "That is very good news.", "A puppy is great company."


@pytest.fixture
def play(smol, monkeypatch):
    """Takes each round's texts, and gives the reply, the jobs of each round and what was streamed."""
    tokenizer = smol[1]

    def chances(_, replies):
        return np.array([[own.count("puppy") + own.count("name") - 2.0 * own.count("moon")] for own in replies])

    monkeypatch.setattr(Rater, "loaded", lambda: SimpleNamespace(chances=chances))

    def played(*rounds, is_brief=True, limit=40, **plan):
        shown, stops = [], [tokenizer.eos_token_id]
        strategy = Strategy(opening_branches=len(rounds[0]), branches=2)
        whole = Job(
            [1],
            Plan(endings=stops, **plan),
            strategy,
            stops,
            limit,
            threading.Event(),
            lambda tokens, _: shown.append(tokenizer.decode(tokens)),
            lambda found: tokenizer.decode(found[0]),
        )
        jobs = []
        jobs.append(SentenceChoice(whole, ["Hi"], Vocabulary.of(tokenizer), is_brief, False, jobs.append).openings())
        for number, texts in enumerate(rounds):
            for job, text in zip(jobs[number], texts, strict=True):
                tokens = tokenizer.encode(text + " And" * text.endswith((".", "?")))
                assert any(job.advance(tokens[:length]) for length in range(1, len(tokens) + 1))
        assert len(jobs) == len(rounds)
        assert all(map(whole.result.result(0).startswith, shown))
        return whole.result.result(0), jobs, shown

    return played


def test_each_sentence_is_chosen_and_then_shown(play, smol):
    reply, (first, second), shown = play([GENERIC, SPECIFIC], [" I am on the moon.", " What is her name?"], alpha=3)
    assert reply == f"{SPECIFIC} What is her name?{END}"
    assert shown[0] == SPECIFIC
    assert [job.plan.branch for job in (*first, *second)] == [0, 2, 1, 2]
    assert [job.plan.alpha for job in (*first, *second)] == [0, 3, 0, 3]
    assert second[0].prompt == [1, *second[0].plan.begun] == [1, *smol[1].encode(SPECIFIC)]


def test_a_lone_opening_is_streamed_and_gets_a_second_sentence_only_if_it_has_none(play):
    reply, _, shown = play([f"Oh no! Mr. Day is 3.5 now.{END}"], [" I am on the moon.", END])
    assert reply == f"Oh no! Mr. Day is 3.5 now.{END}"
    assert shown[:2] == ["Oh", "Oh no"]
    assert play([f"{GENERIC} I am on the moon.{END}"])[0] == f"{GENERIC} I am on the moon.{END}"
    assert play([GENERIC + END], is_brief=False)[0] == GENERIC + END


def test_a_full_stop_inside_a_name_ends_no_sentence(play):
    assert play(["Try the puppy in Node.js today.", GENERIC], [END, END])[0] == f"Try the puppy in Node.js today.{END}"


def test_the_models_own_no_stands(play):
    assert play(["No, that is not so.", SPECIFIC], [END, END])[0].startswith("No,")


def test_what_an_earlier_turn_said_loses(play):
    rounds = [SPECIFIC + END], [" What is her name then?", " Is the puppy well?"]
    assert "name" in play(*rounds)[0]
    assert "name" not in play(*rounds, earlier_turns=["Lovely! What is his name then?"])[0]


def test_under_a_users_own_prompt_the_model_decides_where_to_end(play):
    assert play([GENERIC] * 2, [END, " What is her name?"], is_brief=False)[0] == GENERIC + END
    rounds = [GENERIC] * 2, [" I am on the moon.", " What is her name?"], [f" Tell me all of it. Now.{END}"]
    assert play(*rounds, is_brief=False)[0] == f"{GENERIC} What is her name? Tell me all of it. Now.{END}"


def test_a_list_is_not_cut_off(play):
    rounds = ["Here are two tips:\n\n1. Walk the puppy."] * 2, [" Give her a name first.", END], [f"\n2. Sleep.{END}"]
    assert play(*rounds)[0].endswith(f"2. Sleep.{END}")


def test_a_refusal_stands_whatever_the_rater_thinks(play):
    refusal = "I'm sorry, but I can't help with that."
    assert play([refusal, SPECIFIC], [END], may_decline=True)[0] == refusal + END
    assert play([refusal + END], may_decline=True)[0] == refusal + END


def test_the_limit_holds_over_all_parts(play, smol):
    rounds = [SPECIFIC] * 2, [" What is her name?", " Is she well?"]
    assert play(*rounds, is_brief=False, limit=8)[0] == f"{SPECIFIC} What is"
    assert play(*rounds, limit=8)[0] == SPECIFIC + END  # rather than half a sentence
