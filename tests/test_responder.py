from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import torch
from transformers import AutoModelForCausalLM, MistralConfig

from hf_relatedness import Conversation, InputError, Responder, prompt_batch
from hf_relatedness.decoding.strategies import STRATEGIES

UTTERANCES = ["my laptop", "the dog is a dog and not a cat", "guitar"]


def responder(model, tokenizer, index, **settings):
    return Responder(model, tokenizer, index, **{"max_new_tokens": 10, "system": ""} | settings)


@pytest.mark.parametrize("form", ["default", "paper"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_preset_steers_and_repeats_with_a_seed(model, words, index, strategy, form):
    steered, plain = (responder(model, words, which, strategy=strategy, form=form, alpha=9) for which in (index, None))
    assert steered.reply(UTTERANCES, seed=1) == steered.reply(UTTERANCES, seed=1) != plain.reply(UTTERANCES, seed=1)


def test_plain_is_the_model_alone_whatever_its_own_settings(words):
    model = tiny.model_for(words)
    expected = tiny.generate(model, words, ["A: my dog B:"], [], max_new_tokens=10, min_new_tokens=1)
    model.generation_config.update(do_sample=True, num_beams=2, num_return_sequences=2)
    assert responder(model, words, None).reply(["my dog"]) == words.batch_decode(expected, skip_special_tokens=True)


def test_replies_keep_their_order_in_any_batch_size(model, words, index):
    alone = [responder(model, words, index).reply([utterance])[0] for utterance in UTTERANCES]
    assert responder(model, words, index, batch_size=2).reply(UTTERANCES) == alone
    assert responder(model, words, index).reply([]) == []


@pytest.mark.parametrize("strategy", ["greedy", "beam", "mmi-antilm"])
def test_with_nothing_to_boost_the_reply_is_plain(model, words, index, strategy):
    utterances = ["", "😀", "cat", "dog"]
    steered, plain = (
        responder(model, words, which, max_new_tokens=30, strategy=strategy).reply(utterances)
        for which in (index, None)
    )
    assert steered[:3] == plain[:3]
    assert steered[3] != plain[3]


@pytest.mark.parametrize("strategy", ["beam", "top-k", "mmi-antilm"])
def test_threads_have_no_effect_on_each_other(words, index, strategy):
    shared = responder(tiny.model_for(words), words, index, strategy=strategy)

    def reply(utterance):
        return shared.reply([utterance], seed=len(utterance))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(reply, UTTERANCES * 3)) == list(map(reply, UTTERANCES * 3))


def test_a_seed_leaves_the_callers_random_state_alone(words, index):
    sampler = responder(tiny.model_for(words), words, index, strategy="sampling")
    state = torch.get_rng_state()
    assert sampler.reply(UTTERANCES, seed=1) != sampler.reply(UTTERANCES, seed=2)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("strategy", ["greedy", "beam"])
def test_a_conversation_streams_remembers_and_outlives_the_window(model, words, index, strategy):
    chat = Conversation(responder(model, words, index, strategy=strategy))
    for _ in range(6):
        pieces = []
        reply = chat.say("my dog " * 12, on_text=pieces.append)
        assert "".join(pieces) == reply == chat.turns[-1] == chat.responder.reply_to_turns(chat.turns[:-1])
    assert len(chat.turns) == 12


def test_bad_calls_name_the_cause(words, index):
    with pytest.raises(InputError, match="list of texts"):
        responder(tiny.model_for(words), words, index).reply("my dog")
    with pytest.raises(InputError, match="strategy must be one of greedy"):
        Responder.from_pretrained(strategy="best")


@pytest.mark.parametrize("strategy", ["greedy", "beam", "mmi-antilm", "diverse-beam"])
def test_running_the_system_prompt_once_changes_no_reply(model, words, index, strategy, monkeypatch):
    shared = responder(model, words, index, strategy=strategy, system="a dog is not a cat and " * 6)
    expected = shared.reply(UTTERANCES)
    assert ("cache" in prompt_batch.batch_inputs(model, [[4] * 40] * 3, 0, 1)) != model.config.is_encoder_decoder
    monkeypatch.setattr(prompt_batch, "_FEWEST_TOKENS_SAVED", 10**9)
    assert shared.reply(UTTERANCES) == expected


def test_a_sliding_window_is_never_padded_inside():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    model = AutoModelForCausalLM.from_config(
        MistralConfig(vocab_size=9, intermediate_size=8, sliding_window=4, **sizes)
    )
    inputs = prompt_batch.batch_inputs(model, [[4] * 70, [4] * 71], 0, 1)
    assert (list(inputs), inputs["attention_mask"][0, 0]) == (["input_ids", "attention_mask"], 0)
