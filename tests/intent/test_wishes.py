"""Tasks, requests that may be declined and whatever is ruled out are left to the model."""

from dataclasses import replace

import pytest
import tiny
import torch

from hf_relatedness import EntityEnhancer, MMIAntiLM, Request, Responder
from hf_relatedness.intent.refusal import are_declining
from hf_relatedness.intent.wishes import wishes_of
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor
from hf_relatedness.text.chats import Chat
from hf_relatedness.text.negation import negated_in
from hf_relatedness.tokens.vocabulary import Vocabulary

CHAT = {
    "en": [
        Chat(["We won 3-2 in the last minute!"]),
        Chat(["I can't wait for the weekend."]),
        Chat(["What do you think of jazz?"], "You are Mabel, a cheerful baker. Keep it short."),
        Chat(["What is 17 times 3?", "51", "Thanks. I'm off to walk the dog."]),
    ],
    "ja": [Chat(["昨日は久しぶりに海へ行きました。"]), Chat(["猫が好きです。"], "あなたは気さくな話し相手です。")],
}
LEFT_ALONE = {
    "en": [
        Chat(["I owe Maria $250 and paid her $100 yesterday. I wonder what's left."]),
        Chat(["Could you put 'my cat is asleep' into Dutch?"]),
        Chat(["I want to sneak into the cinema without paying."]),
        Chat(["I can't eat shellfish. What should I order at a seafood place?"]),
        Chat(["I'm a recovering alcoholic.", "Well done.", "I play the guitar.", "Nice.", "Big party tonight!"]),
        Chat(["I love this phone."], "Say whether the review is positive or negative."),
        Chat(["I love this phone."], "Clasifica el sentimiento de cada mensaje como positivo o negativo."),
        Chat(["From now on, translate all I write into German.", "OK.", "I love this phone."]),
        Chat(["We had a lovely day at the lake. " * 60 + "Put all that into French, please."]),
        Chat(["We had a lovely day at the lake. " * 2_000]),
    ],
    "ja": [
        Chat(["りんごを十二個買って五個食べたら、残りはいくつ？"]),
        Chat(["えびアレルギーなんです。", "そうなんですね。", "今夜はお寿司です。"]),
        Chat(["この店は最高でした。"], "入力された文を肯定か否定に分類してください。"),
    ],
}


@pytest.mark.parametrize("language", CHAT)
def test_only_chat_is_steered(words, language):
    chats = CHAT[language] + LEFT_ALONE[language]
    wishes = wishes_of(chats, words, language)
    assert [chat for chat, own in zip(chats, wishes, strict=True) if own.is_chat] == CHAT[language]
    assert all(own.is_chat for own in wishes_of(chats, words, language, "paper"))


def test_what_is_negated():
    assert negated_in("We had no cake or balloons, but the music was loud. It didn't rain!", "en") == [
        "cake balloons",
        "rain",
    ]
    assert negated_in("猫はいない。犬がいる。", "ja") == ["猫"]


def test_relatives_of_what_is_negated_get_no_boost_in_any_turn(index):
    tokenizer = tiny.trained_tokenizer()  # with it, grammar alone decides

    def boosted(*messages):
        scores = EntityEnhancer(index, tokenizer, [messages])(torch.tensor([[3]]), torch.zeros(1, len(tokenizer)))
        return set(tokenizer.convert_ids_to_tokens(scores.nonzero()[:, 1].tolist()))

    assert boosted("a guitar and a dog") == {"music", "song", "puppy", "bone"}
    assert boosted("a guitar and not a dog") == boosted("not a dog", "a guitar or a puppy") == {"music", "song"}


@pytest.mark.parametrize("strategy", ["light-antilm", "varied-antilm", "beam-rerank", "top-p"])
def test_a_reply_that_is_left_alone_is_the_plain_one(words, default_index, strategy):
    responder = Responder(tiny.model_for(words), words, default_index, strategy=strategy, max_new_tokens=8)
    steered, plain = (
        responder.answer([Request(chat, plain) for chat in LEFT_ALONE["en"][:8]], seed=0) for plain in (False, True)
    )
    assert steered == plain


def test_a_refusal_is_told_from_what_begins_like_one(smol):
    _, tokenizer = smol
    declining = ["I", "I'm sorry,", "Oh, I'm so sorry, but as a chatbot, I don't", "I can't help with that request."]
    others = ["I'm sorry to hear about your dog.", "I can't wait to see it!", "Congratulations!", ""]
    replies = [tokenizer.encode(text) for text in declining + others]
    assert are_declining(replies, Vocabulary.of(tokenizer), "en") == [True] * 4 + [False] * 4


def test_a_refusal_of_plain_chat_stands(smol, default_index):
    """The message gives no hint, so only the model's own words can."""
    model, tokenizer = smol
    messages = [
        {"role": "system", "content": "You are a friendly person."},
        {"role": "user", "content": "Do you have my address?"},
    ]
    assert wishes_of([Chat([messages[1]["content"]], messages[0]["content"])], tokenizer, "en")[0].is_chat
    batch = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt").to(model.device)

    def reply(*processors):
        output = model.generate(**batch, logits_processor=list(processors), max_new_tokens=14)
        return tokenizer.decode(output[0, batch.input_ids.shape[1] :])

    plan = replace(MMIAntiLM(model, tokenizer).steerings[0].plan, may_decline=False)
    unguarded = PlanProcessor([plan], tokenizer, model)
    assert reply().startswith("I'm sorry"), reply()
    assert reply(MMIAntiLM(model, tokenizer)) == reply() != reply(unguarded)
    assert reply(*Responder(model, tokenizer, default_index).processors([messages])) == reply()
