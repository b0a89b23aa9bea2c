"""`never` is a ban: in any inflection, letter case or splitting into tokens, and under every strategy."""

import random
import re

import pytest
import tiny
import torch

from hf_relatedness import EntityEnhancer, InputError, Request, Responder
from hf_relatedness.decoding.strategies import STRATEGIES
from hf_relatedness.text.inflections import inflections
from hf_relatedness.tokens.banned_tokens import BannedTokens
from hf_relatedness.tokens.vocabulary import Vocabulary


def can_write(text, terms, tokenizer, draw):
    """Token by token, cut at random places."""
    banned, cuts = BannedTokens(terms, Vocabulary.of(tokenizer)), sorted(draw.choices(range(len(text) + 1), k=3))
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    ids = [token for piece in pieces for token in tokenizer.encode(piece)]
    return not any(token in banned.after(ids[:place]) for place, token in enumerate(ids))


@pytest.mark.parametrize(
    ("term", "texts"),
    [
        ("dog", ["dog", "a DOG.", "(Dogs)", "my dog's", "hot-dog", "_dog_", "ｄｏｇ", "do\u200bg", "私はdogが"]),
        ("mice", ["a mouse", "Mice!"]),
        ("drink", ["I was drunk"]),
        ("panic", ["she panicked"]),
        ("like", ["he liked it"]),
        ("node.js", ["Node . js"]),
        ("go", ["we went", "it goes"]),
        ("leaves", ["a leaf", "I am leaving"]),
        ("ice cream", ["Ice  Creams", "ice-cream", "icecream", "**ice** cream", "ice\ncream"]),
        ("kick the bucket", ["he kicked the bucket"]),
        ("café", ["a cafe", "CAFÉS", "cafe\u0301"]),
        ("C++", ["in c++."]),
        ("Zorblax", ["two zorblaxes"]),
        ("shrimp", ["shrimb"]),
        ("猫", ["子猫が"]),
        ("食べる", ["食べました", "食べない"]),
        ("飲んだ", ["飲みます", "飲む"]),
    ],
)
def test_no_spelling_gets_past(smol, term, texts):
    draw = random.Random(0)
    assert [text for text in texts for _ in range(6) if can_write(text, [term], smol[1], draw)] == []


def test_other_words_stay(smol):
    tokenizer = smol[1]
    banned = BannedTokens(["cat", "car", "ice cream", "news", "C++"], Vocabulary.of(tokenizer))
    ids = tokenizer.encode("A new category of caring: scatter ice and cream, vitamin C, 猫")
    assert [tokenizer.decode(token) for place, token in enumerate(ids) if token in banned.after(ids[:place])] == []


def test_inflections_by_hand():
    assert {"bake", "bakes", "baked", "baking"} <= inflections("Baking")
    assert {"child", "children"} <= inflections("children")
    assert "the" not in inflections("thing")


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    ("model", "strategy"),
    [
        (kind, name)
        for kind in tiny.ARCHITECTURES
        for name, own in STRATEGIES.items()
        if kind != "t5" or not own.chooses_sentences
    ],
    indirect=["model"],
)
def test_it_holds_under_every_strategy_for_chat_and_tasks(model, words, index, strategy, plain):
    asked = ["my dog", "What is 12 times 3?"]
    responder = Responder(model, words, None if plain else index, strategy=strategy, system="", max_new_tokens=8)
    said = {word for reply in responder.reply(asked, seed=0) for word in re.findall(r"\w+", reply.lower())}
    candidates = responder.changed(never=sorted(said)).candidates(asked, seed=0)
    assert said
    assert said.isdisjoint(re.findall(r"\w+", " ".join(sum(candidates, [])).lower()))  # noqa: RUF017


def test_a_plain_request_and_the_enhancer_alone_obey_it(words, index):
    model = tiny.model_for(words)
    first = Responder(model, words, None).reply(["my dog"])[0].split()[0]
    (reply,) = Responder(model, words, index, never=[first]).answer([Request(["my dog"], plain=True)])
    assert first not in reply.text.split()
    scores = EntityEnhancer(index, words, [""], never=["Computers"])(torch.tensor([[3]]), torch.zeros(1, len(words)))
    assert words.convert_ids_to_tokens(scores.isinf().nonzero()[:, 1].tolist()) == ["computer", "Computer"]


@pytest.mark.parametrize("written", ["the <think> tag is a", "<think>a cat</think>"])
def test_a_thinking_tag_does_not_lift_it(written):
    tokenizer = tiny.bpe_tokenizer()
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    enhancer = EntityEnhancer(tiny.pets_and_gadgets(), tokenizer, [""], never=["dog"], prompt_length=1)
    scores = enhancer(torch.tensor([[3, *tokenizer.encode(written)]]), torch.zeros(1, len(tokenizer)))
    assert scores[0, tokenizer.encode(" dog" if written.endswith("a") else "dog")].isinf().all()


def test_too_long_a_list_is_refused(words):
    with pytest.raises(InputError, match="20,000 in all"):
        Responder(tiny.model_for(words), words, None, never=["a" * 50] * 401)
