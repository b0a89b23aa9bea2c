"""`steer`, and role/content messages wherever a history is taken."""

import pickle

import pytest
import tiny
import torch
from transformers import pipeline

from hf_relatedness import Conversation, EntityEnhancer, InputError, Request, Responder, Strategy, steer
from hf_relatedness.text.chats import Chat, from_turns
from hf_relatedness.tokens.prompt_reading import chats_in

UTTERANCES = ["my laptop", "my dog", "my dog and my guitar", "my laptop", "guitar"]
LABELLING = "Label each message as positive or negative. Give the label and nothing else."


def chat(*turns, system=None):
    spoken = [{"role": ("user", "assistant")[place % 2], "content": turn} for place, turn in enumerate(turns)]
    return [{"role": "system", "content": system}] * (system is not None) + spoken


@pytest.mark.parametrize("search", [{}, {"num_beams": 3}], ids=["greedy", "beams"])
def test_it_is_the_steering_of_a_responder(model, words, index, search):
    usual = Responder(model, words, index, system="", never=["milk"])
    own = usual.changed(strategy=Strategy(**vars(usual.strategy) | {"generation": search})).processors(UTTERANCES)
    found = tiny.generate(
        model, words, UTTERANCES, steer(model, words, UTTERANCES, index=index, never=["milk"]), **search
    )
    assert found == tiny.generate(model, words, UTTERANCES, own, **search)
    assert found != tiny.generate(model, words, UTTERANCES, [], **search)


@pytest.mark.parametrize("beams", [1, 2])
@pytest.mark.parametrize("batch_size", [1, 2, 5])
def test_a_pipeline_may_split_its_prompts(words, index, batch_size, beams):
    model, search = tiny.model_for(words), {"max_new_tokens": 8, "do_sample": False, "num_beams": beams}
    alone = [
        tiny.generate(model, words, [own], steer(model, words, own, index=index), **search)[0] for own in UTTERANCES
    ]
    pipe, steering = pipeline("text-generation", model, tokenizer=words), steer(model, words, UTTERANCES, index=index)
    for order in (1, -1):  # and the object may be used again
        found = pipe(
            UTTERANCES[::order], logits_processor=steering, batch_size=batch_size, return_full_text=False, **search
        )
        expected = [text.replace(" ", "") for text in words.decode(alone, skip_special_tokens=True)]
        assert [own["generated_text"].replace(" ", "") for (own,) in found[::order]] == expected


def test_a_prompt_of_no_conversation_is_refused(words, index):
    model = tiny.model_for(words)
    with pytest.raises(InputError, match="none of the 1 conversation"):
        tiny.generate(model, words, ["my cat"], steer(model, words, ["my dog"], index=index))


def test_the_system_prompt_is_read_whether_it_is_told_or_not(smol):
    model, tokenizer = smol
    chats = [chat("I love my new puppy!", system=system) for system in (LABELLING, "Chat.")]
    chats += [chat(LABELLING, "OK.", "I love my new puppy!", system="Chat.")]
    batch = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
    batch = tokenizer(batch, padding=True, padding_side="left", return_tensors="pt").to(model.device)
    plain = model.generate(**batch, max_new_tokens=8).tolist()
    for told in (chats, ["I love my new puppy!"]):
        steered = model.generate(**batch, max_new_tokens=8, logits_processor=steer(model, tokenizer, told)).tolist()
        assert [own == other for own, other in zip(steered, plain, strict=True)] == [True, False, True]


def test_what_only_the_prompt_tells_is_read(smol):
    model, tokenizer = smol
    gossip = "You love to gossip about the neighbours, and to talk of bread and cakes all day."
    shared, last = "You are Mabel, a cheerful baker in a small town by the sea. " * 5, "I love my new puppy!"
    labelling, chatting = (chat(last, system=shared + own) for own in (LABELLING, gossip))
    for prompt, told in [
        (labelling, [chatting, labelling]),
        (chat("I am allergic to dogs.", "OK.", "Hi", "Hi", last), [chat("Hi", "Hi", last)]),
        (chat(f"{last}\n\n{LABELLING}"), [last]),
        (chatting, [chatting, labelling]),
    ]:
        ids = tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_tensors="pt").input_ids
        scores = torch.zeros(1, len(tokenizer), device=model.device)
        is_steered = not torch.equal(steer(model, tokenizer, told)(ids.to(model.device), scores), scores)
        assert is_steered == (prompt is chatting)


def test_a_steered_model_can_be_copied(words, index):
    model = tiny.model_for(words)
    steering = steer(model, words, ["my dog"], index=index)
    copied = pickle.loads(pickle.dumps(model))
    assert tiny.generate(copied, words, ["my dog"], []) != tiny.generate(model, words, ["my dog"], steering)


def test_a_conversation_is_read_back_from_its_prompt(smol):
    _, tokenizer = smol
    chats = [chat("user of dogs", "So?", "My user\nlaptop.", system="Be kind."), chat("Hi", system="system")]
    rows = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True)["input_ids"]
    assert chats_in(rows, tokenizer) == [
        Chat(["user of dogs", "", "My user\nlaptop."], "Be kind."),
        Chat(["Hi"], "system"),
    ]


def test_every_method_takes_messages(words, index):
    turns, model = ["my dog", "a cat", "my guitar"], tiny.model_for(words)
    responder, messages = Responder(model, words, index, max_new_tokens=8), chat(*turns, system="be my friend")
    under_it = responder.changed(system="be my friend")
    expected = under_it.reply_to_turns(turns)
    assert expected != responder.reply_to_turns(turns)
    assert responder.reply_to_turns(messages) == responder.answer([Request(messages)])[0].text == expected
    assert responder.reply([messages, "my dog"]) == [expected, *responder.reply(["my dog"])]
    assert Conversation(responder, messages[:-1]).say(turns[-1]) == expected
    assert responder.explain(messages, "a song, a bone") == responder.explain(turns[::2], "a song, a bone") != []
    for build in (responder.processors, lambda told: [EntityEnhancer(index, words, told)]):
        with_roles, without = (tiny.generate(model, words, ["a"], build([own])) for own in (chat(*turns), turns[::2]))
        assert with_roles == without


def test_messages_as_clients_send_them():
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    sent = [{"role": "assistant", "content": "Hi"}, {"role": "developer", "content": "S"}, *chat(parts), *chat("c")]
    assert from_turns(sent) == Chat(["", "Hi", "a\nb\n\nc"], "S")


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (chat("a", "b"), "last message must be the user's"),
        ([{"role": "robot", "content": "a"}], "not 'robot'"),
        ([{"role": "user"}], "content must be text"),
        (chat([{"type": "image"}]), "content must be text"),
        ([*chat("a"), "b"], "list of texts"),
    ],
)
def test_bad_messages_name_the_cause(messages, cause):
    with pytest.raises(InputError, match=cause):
        from_turns(messages)
