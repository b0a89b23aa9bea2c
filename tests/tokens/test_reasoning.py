"""A reasoning model's thinking is neither steered nor shown."""

import pytest
import tiny
import torch

from hf_relatedness import RepetitionSuppressor, Request, Responder, Strategy
from hf_relatedness.tokens.prompts import ModelTraits, Prompter

TURNS = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
HARMONY = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"]
THOUGHTS = [
    ([], "<think>\nmy cat</think>\n\n"),
    (["<think>", "</think>"], "<think>my cat</think>"),
    (HARMONY, "<|channel|>analysis<|message|>my cat<|end|><|start|>assistant<|channel|>final<|message|>"),
    (["<|channel>", "<channel|>"], "<|channel>thought\nmy cat<channel|>"),
    (["[THINK]", "[/THINK]"], "[THINK]my cat[/THINK]"),
]


def tokenizer_with(tags, template=TURNS):
    tokenizer = tiny.bpe_tokenizer()
    tokenizer.add_tokens(tags, special_tokens=True)
    tokenizer.chat_template = template
    return tokenizer


def streamed_and_whole(tokenizer, written, limit=200):
    ids, pieces = iter([*tokenizer.encode(written), tiny.EOS]), []
    strategy = Strategy({"prefix_allowed_tokens_fn": lambda *_: [next(ids)]})
    responder = Responder(tiny.model_for(tokenizer), tokenizer, None, strategy=strategy, system="", max_new_tokens=60)
    (reply,) = responder.answer([Request(["my dog"], max_new_tokens=limit, on_text=pieces.append)])
    return "".join(pieces), reply.text


@pytest.mark.parametrize(("tags", "thought"), THOUGHTS)
def test_thinking_is_not_shown_even_if_it_never_ends(tags, thought):
    tokenizer = tokenizer_with(tags)
    assert streamed_and_whole(tokenizer, f"{thought}a dog is a dog") == ("a dog is a dog",) * 2
    assert streamed_and_whole(tokenizer, thought, limit=len(tokenizer.encode(thought.split("cat")[0])) + 1) == ("", "")


@pytest.mark.parametrize("reply", ["<", "<th", "<3 a dog"])
def test_a_reply_that_only_begins_like_a_tag_is_shown(reply):
    assert streamed_and_whole(tokenizer_with([]), reply) == (reply, reply)


@pytest.mark.parametrize(
    ("tags", "opening", "added"),
    [
        (["<think>", "</think>"], "<think>\n", "\n</think>\n\n"),
        (HARMONY, "<|start|>assistant", "<|channel|>final<|message|>"),
        (["<think>", "</think>"], "<think></think>", ""),
    ],
)
def test_a_prompt_leads_straight_to_the_reply(tags, opening, added):
    tokenizer = tokenizer_with(tags, TURNS + "{{ " + repr(opening) + " }}")
    ids = Prompter(ModelTraits.of(tiny.model_for(tokenizer)), tokenizer, "", 8).encode(["my dog"])
    assert tokenizer.decode(ids) == f"my dog\n{opening}{added}"


@pytest.mark.parametrize(("tags", "thought"), THOUGHTS)
def test_thinking_is_not_steered_or_counted(tags, thought):
    tokenizer = tokenizer_with(tags, None)
    scores = torch.zeros(1, len(tokenizer))

    def after(written):
        return RepetitionSuppressor(tokenizer, prompt_length=1)(torch.tensor([[3, *tokenizer.encode(written)]]), scores)

    assert torch.equal(after(thought.split("cat")[0] + "cat cat"), scores)
    assert torch.equal(after(f"{thought} dog"), after(" dog"))
    assert not torch.equal(after(" dog"), scores)
