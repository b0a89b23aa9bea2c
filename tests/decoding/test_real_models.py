"""Pretrained models with the default index."""

import pytest
from transformers import AutoTokenizer

from hf_relatedness import Conversation, EntityEnhancer, Responder
from hf_relatedness.text import lexicon
from hf_relatedness.tokens.spelling import spell
from hf_relatedness.tokens.vocabulary import Vocabulary

UTTERANCES = [
    "My car would not start this morning.",
    "Do you like jazz?",
    "I have been learning to bake bread.",
    "Which football team do you follow?",
    "We saw a whale on our trip.",
    "My garden is full of weeds.",
]
GENERATORS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2", "google/flan-t5-small"]


@pytest.mark.parametrize("name", GENERATORS)
def test_related_words_rise(name, default_index):
    steered = Responder.from_pretrained(name, default_index, max_new_tokens=24)
    plain = Responder(steered.model, steered.tokenizer, None, max_new_tokens=24)

    def related(responder):
        replies = responder.reply(UTTERANCES)
        assert all(replies)
        return sum(len(steered.explain(*pair)) for pair in zip(UTTERANCES, replies, strict=True))

    assert related(steered) > related(plain)


@pytest.mark.parametrize("name", [*GENERATORS, "sentence-transformers/all-MiniLM-L6-v2"])
def test_every_spelling_of_a_word_can_be_walked_and_is_recognised(name):
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer(["padding", "is left switched on by this"], padding=tokenizer.pad_token is not None)
    vocabulary, words = Vocabulary.of(tokenizer), [*lexicon.commonest_content_words("en", 24_000)[::200], "ice cream"]
    for word, spelling in zip(words, spell(words, vocabulary, "en"), strict=True):
        for text in (f" {word.title()}", word.title()):
            ids = tokenizer.encode(text, add_special_tokens=False)
            first, *later = ids[1:] if vocabulary[ids[0]].piece == b" " else ids
            assert first in dict(spelling.first), text
            so_far = vocabulary[first].bare
            for token in later:
                assert (so_far, token) in spelling.later, text
                so_far += vocabulary[token].piece
            assert so_far == word.encode()


@pytest.mark.parametrize(
    ("question", "opening", "fact"),
    [
        ("The company made 15 billion dollars. How much did it make?", "It made 15", " billion"),
        ("What is the capital of France?", "The capital of France is", " Paris"),
        ("Who wrote Hamlet?", "Hamlet was written by William", " Shakespeare"),
    ],
)
def test_sure_facts_survive_a_strong_boost(smol, default_index, question, opening, fact):
    model, tokenizer = smol
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, tokenize=False
    )
    batch = tokenizer(prompt + opening, return_tensors="pt").to(model.device)
    enhancer = EntityEnhancer(default_index, tokenizer, [question], alpha=50)
    assert tokenizer.decode(model.generate(**batch, logits_processor=[enhancer], max_new_tokens=1)[0, -1]) == fact


def test_a_conversation_is_remembered(smol, default_index):
    chat = Conversation(Responder(*smol, default_index, max_new_tokens=16))
    chat.turns = ["My dog is called Biscuit.", "What a nice name."]
    pieces = []
    assert "Biscuit" in chat.say("What is my dog called?", on_text=pieces.append)
    assert "".join(pieces) == chat.turns[-1]
