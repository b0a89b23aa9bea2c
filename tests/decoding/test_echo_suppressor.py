import pytest
import torch

from hf_relatedness import EchoSuppressor
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor


def changes(processor, tokenizer, reply, **logits):
    scores = torch.zeros(1, len(tokenizer))
    for word, logit in logits.items():
        scores[0, tokenizer.vocab[word]] = logit
    processor.prompt_length = 2
    change = (processor(torch.tensor([tokenizer.encode(f"cat cat {reply}")]), scores) - scores)[0]
    return {tokenizer.convert_ids_to_tokens(token): change[token].item() for token in change.nonzero()[:, 0].tolist()}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("", {"my": -5, "dog": -1, "bone": -1}),  # the utterance's own opening
        ("i", {"dog": -1, "bone": -1}),
        ("my", {"dog": -1 - 2, "bone": -1}),  # both starts and "my" make a run of two
        ("it is", {"dog": -1, "bone": -1}),
        ("it dog is", {"dog": -3, "bone": -3, "a": -2}),
        ("my dog is a", {"dog": -3, "bone": -3 - 8}),
        ("bone dog bone it", {"dog": -5, "bone": -5}),
    ],
)
def test_penalties_by_hand(words, reply, expected):
    suppressor = PlanProcessor([Plan(message="my dog is a bone", echo=1)], words)
    assert changes(suppressor, words, reply) == pytest.approx(expected)


def test_what_is_to_be_copied_or_cannot_be_changed_is_left_alone(words):
    assert changes(EchoSuppressor(words, ["Repeat after me: my dog"]), words, "my") == {}
    assert changes(EchoSuppressor(words, ["my dog has four legs, so how many do three have?"]), words, "my") == {}
    assert changes(EchoSuppressor(words, ["my dog is a million"]), words, "my dog is a", million=1) == {}
    assert changes(EchoSuppressor(words, ["my dog is a Computer"]), words, "my dog is a", Computer=1) == {}


def test_only_a_short_reply_is_held_from_ending(words):
    guard = PlanProcessor([Plan(short_reply=1, endings=[words.eos_token_id])], words)
    assert changes(guard, words, "a " * 15) == {"</s>": -3}
    assert changes(guard, words, "a " * 16) == changes(guard, words, "a . .") == {}
