import numpy as np
import pytest

from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.steering import Steering, steer


def steered(tokenizer, plan, written="", prompt=(), **logits):
    """Each token of `logits` has a space before it; all others are at -20."""
    values = np.full(len(tokenizer), -20, np.float32)
    for word, logit in logits.items():
        values[tokenizer.encode(f" {word}")] = logit
    before = values.copy()
    steer([Steering(plan, tokenizer).start(prompt).after(tokenizer.encode(written))], [Scores(values)])
    return values, values - before


@pytest.mark.parametrize(
    ("written", "token", "penalty"),
    [
        ("", "That", 1),
        ("", "What", 1),
        ("That", " sounds", 2.5),
        ("That sounds", " great", 8),
        ("Oh dear. What did you", " cook", 30),
        ("So that sounds", " great", 0),
    ],
)
def test_going_on_as_an_earlier_sentence_did_costs_more_with_each_word(smol, written, token, penalty):
    _, change = steered(smol[1], Plan(earlier_turns=["That sounds great! What did you cook?"]), written)
    assert change[smol[1].encode(token)] == -penalty


def test_a_number_may_be_said_again(smol):
    assert not steered(smol[1], Plan(earlier_turns=["I have two cats."]), "I have", two=3)[1].any()


@pytest.mark.parametrize(("branch", "taken"), [(1, " What"), (2, " How"), (3, " Is"), (4, "<|im_end|>")])
def test_a_branch_takes_the_word_of_its_rank_if_that_is_plausible(smol, branch, taken):
    begun = smol[1].encode("Good news.")
    plan = Plan(branch=branch, begun=begun, endings=[smol[1].eos_token_id])
    values, _ = steered(smol[1], plan, prompt=[1, *begun], What=3, How=2, Is=0, Are=-3, **{"(": 5})
    assert smol[1].decode(values.argmax()) == taken
    assert not steered(smol[1], plan, " How", [1, *begun], What=3)[1].any()


def test_a_ban_spans_the_parts_of_a_reply(smol):
    begun = smol[1].encode("I like ice")
    values, _ = steered(smol[1], Plan(never=["ice cream"], begun=begun), prompt=[1, *begun], cream=3)
    assert values[smol[1].encode(" cream")] == -np.inf
