from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import torch
from transformers import AutoConfig, AutoModelForCausalLM, LlamaConfig

from hf_relatedness import Conversation, InputError, Responder, Strategy
from hf_relatedness.decoding.strategies import STRATEGIES
from hf_relatedness.replying.request import Request
from hf_relatedness.runtimes.transformers import runtime
from hf_relatedness.runtimes.transformers.batch_size import usual_batch_size

UTTERANCES = ["my laptop", "the dog is a dog and not a cat", "guitar"]


def responder(model, tokenizer, index, **settings):
    return Responder(model, tokenizer, index, **{"max_new_tokens": 10, "system": ""} | settings)


@pytest.mark.parametrize("form", ["default", "paper"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_preset_steers_and_repeats_with_a_seed(model, words, strategy, form):
    index = tiny.pets_and_gadgets(form)
    if model.config.is_encoder_decoder and STRATEGIES[strategy].chooses_sentences:
        with pytest.raises(InputError, match="decoder-only"):
            responder(model, words, index, strategy=strategy)
        return
    settings = {
        "strategy": strategy,
        "form": form,
        "alpha": 9,
        "topics": ["milk"] * STRATEGIES[strategy].chooses_sentences,
    }
    steered, plain = (responder(model, words, which, **settings) for which in (index, None))
    assert steered.reply(UTTERANCES, seed=1) == steered.reply(UTTERANCES, seed=1) != plain.reply(UTTERANCES, seed=1)


@pytest.mark.parametrize("form", ["default", "paper"])
def test_torchs_default_dtype_has_no_effect(form):
    """It is bfloat16 while another thread loads a model in that."""
    index = tiny.pets_and_gadgets(form)
    model = tiny.model_for(tiny.bpe_tokenizer())

    def replies():
        steered = responder(model, tiny.bpe_tokenizer(), index, form=form, alpha=9)
        return {name: steered.changed(strategy=name).reply(UTTERANCES, seed=0) for name in STRATEGIES}

    expected = replies()
    torch.set_default_dtype(torch.bfloat16)
    try:
        assert replies() == expected
    finally:
        torch.set_default_dtype(torch.float32)


def test_more_utterances_than_prompts_are_refused(model, words, index):
    processors = responder(model, words, index, strategy="light-antilm").processors(UTTERANCES)
    with pytest.raises(InputError, match=r"3 utterance.* 1 row"):
        tiny.generate(model, words, ["my dog"], processors)


@pytest.mark.parametrize("strategy", ["light-antilm", "mmi-bidi", "diverse-beam"])
def test_a_long_prompt_is_given_up_part_way_once_all_have_stopped(words, index, strategy):
    model = tiny.model_for(words)
    steered, passes, replies = responder(model, words, index, strategy=strategy), [], []
    turns = [[f"{word} " * 100] for word in tiny.WORDS[11:17]]
    expected = steered.answer(list(map(Request, turns)))
    requests = [Request(own, on_reply=replies.append) for own in turns]
    first, second = model.model.layers
    with (
        first.register_forward_hook(lambda *_: [request.stopped.set() for request in requests] and None),
        second.register_forward_hook(lambda *_: passes.append(1)),
    ):
        assert steered.answer(requests, remember_as="chat") == replies
    assert ([reply.text for reply in replies], passes) == ([""] * 6, [])
    assert steered.answer(list(map(Request, turns)), remember_as="chat") == expected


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


@pytest.mark.parametrize("form", ["default", "paper"])
@pytest.mark.parametrize(
    "strategy",
    [
        "greedy",
        "beam",
        "mmi-antilm",
        "diverse-beam",
        "mmi-bidi",
        pytest.param("beam-sampling", marks=tiny.needs_sorted_sampled_beams),
    ],
)
def test_the_fast_loop_changes_no_reply(model, words, strategy, form, monkeypatch):
    index = tiny.pets_and_gadgets(form)
    shared = responder(model, words, index, strategy=strategy, form=form, system="a dog is not a cat and " * 6)
    expected = shared.reply(UTTERANCES, seed=0)
    monkeypatch.setattr(runtime, "can_generate_fast", lambda _: False)
    assert shared.reply(UTTERANCES, seed=0) == expected


@pytest.mark.parametrize("architecture", ["mistral", "gpt_neo"])
def test_a_sliding_window_is_never_padded_inside(words, index, architecture):
    own = {
        "mistral": {"num_key_value_heads": 1, "sliding_window": 4},
        "gpt_neo": {"attention_types": [[["local"], 1]], "num_layers": 1, "window_size": 8},
    }[architecture]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        architecture, vocab_size=len(words), eos_token_id=1, initializer_range=1.0, **sizes, **own
    )
    windowed = responder(
        AutoModelForCausalLM.from_config(config), words, index, strategy="mmi-antilm", system="a " * 70
    )
    assert windowed.reply(UTTERANCES) == [windowed.reply([utterance])[0] for utterance in UTTERANCES]


def test_a_conversation_reads_each_token_once(words, index):
    model, read = tiny.model_for(words), []
    model.model.embed_tokens.register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel()))
    chat = Conversation(responder(model, words, index, strategy="mmi-antilm", system="a dog is not a cat"))
    for _ in range(4):
        read.clear()
        reply = chat.say("my dog")
    assert max(read) < 16 < len(chat.responder._prompter.encode(chat.turns[:-1])) / 2
    assert reply == chat.responder.reply_to_turns(chat.turns[:-1])
    chat.turns[0] = "guitar"
    assert chat.say("my laptop") == chat.responder.reply_to_turns(chat.turns[:-1])


def test_an_interrupted_pass_spoils_no_later_reply(words, index):
    model = tiny.model_for(words)
    chat = Conversation(responder(model, words, index))
    chat.say("my dog")
    with model.model.layers[1].register_forward_pre_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        chat.say("the guitar is a guitar")
    assert chat.say("my laptop") == chat.responder.reply_to_turns(chat.turns[:-1])


@pytest.mark.parametrize("form", ["default", "paper"])
@pytest.mark.parametrize("strategy", ["mmi-antilm", "beam-rerank"])
def test_plain_and_steered_requests_share_a_batch(model, words, strategy, form):
    index = tiny.pets_and_gadgets(form)
    steered = responder(model, words, index, strategy=strategy, form=form, topics=["guitar"])
    replies = steered.answer([Request([text], plain) for plain in (False, True) for text in UTTERANCES])
    assert [reply.text for reply in replies] == steered.reply(UTTERANCES) + steered.changed(index=None).reply(
        UTTERANCES
    )


def test_each_request_ends_by_itself(model, words, index):
    ended, pieces = [], []
    requests = [Request(["my dog"], max_new_tokens=limit, on_reply=ended.append) for limit in (None, 2, None)]
    requests[0].on_text = pieces.append
    requests[2].stopped.set()
    replies = responder(model, words, index, strategy=Strategy({"min_new_tokens": 10})).answer(requests)
    assert [reply.tokens for reply in replies] == [10, 2, 1]
    assert ended == replies[::-1]
    assert "".join(pieces) == replies[0].text
    assert len(pieces) > 2


def test_a_users_model_is_left_as_it_is(smol, default_index):
    def state():
        return [(type(layer), sorted(vars(layer))) for layer in smol[0].modules()]

    before, during = state(), []
    Responder(*smol, default_index, max_new_tokens=2).reply_to_turns(
        ["my dog"], on_text=lambda _: during.append(state())
    )
    assert during[0] == before


def test_a_strategy_may_bring_its_own_loop(words, index):
    usual = responder(tiny.model_for(words), words, index)
    assert usual.changed(strategy=Strategy({"prompt_lookup_num_tokens": 3})).reply(["my dog"]) == usual.reply(
        ["my dog"]
    )


@pytest.mark.parametrize(
    ("width", "layers", "heads", "expected"), [(576, 30, 3, 128), (4_096, 32, 8, 64), (4_096, 32, 64, 32)]
)
def test_only_a_model_with_a_small_cache_gets_a_large_batch(width, layers, heads, expected):
    sizes = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": width // 64}
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(LlamaConfig(**sizes, num_key_value_heads=heads))
    assert (usual_batch_size(model, 1), usual_batch_size(model, 5)) == (expected, 32)
