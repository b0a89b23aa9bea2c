"""What is particular to llama.cpp: the converter, the shared cache, and a user's own `Llama`."""

import llama_cpp
import numpy as np
import pytest
import tiny
import torch
from engines import CHAT, MODEL
from manual import example_with
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from hf_relatedness import (
    Conversation,
    EngineError,
    InputError,
    Responder,
    Strategy,
    add_words,
    export_gguf,
    steer_llama,
)
from hf_relatedness.decoding.echo import Echo
from hf_relatedness.models.gguf.conversion import cached_gguf, write_gguf
from hf_relatedness.runtimes.llama_cpp.context import Context, Model
from hf_relatedness.runtimes.llama_cpp.tokenizer import GgufTokenizer

TEXTS = ['"Well," she said -- it\'s 1,234.5 km to Kraków!', "子猫が好き 😀", "def f(x):\n    return x  # why?"]
LLAMA_3 = {"rope_type": "llama3", "rope_theta": 100.0, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}


@pytest.fixture(scope="module")
def path():
    return cached_gguf(MODEL, "f32", 1, False)


@pytest.fixture(scope="module")
def responder(path):
    return Responder.from_pretrained(path, max_new_tokens=12, context_size=512)


@pytest.fixture(scope="module")
def llama(path):
    return llama_cpp.Llama(str(path), verbose=False, n_threads=2)


@pytest.fixture
def batches(monkeypatch):
    """The tokens of each sequence, in each call of the model."""
    seen, decode = [], Context.decode

    def recording(self, feeds):
        seen.append([len(feed.tokens) for feed in feeds])
        return decode(self, feeds)

    monkeypatch.setattr(Context, "decode", recording)
    return seen


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("llama", {"tie_word_embeddings": True}),
        ("llama", {"rope_parameters": LLAMA_3 | {"original_max_position_embeddings": 16}}),
        ("mistral", {}),
        ("qwen2", {}),
        ("qwen3", {"head_dim": 32}),
        ("smollm3", {"num_hidden_layers": 4, "pad_token_id": 0}),
        ("granite", {"attention_multiplier": 0.1, "embedding_multiplier": 3.0, "logits_scaling": 2.0}),
        ("granite", {"residual_multiplier": 0.5}),
        ("gpt2", {}),
    ],
    ids=str,
)
def test_a_converted_model_has_the_logits_of_the_original(architecture, settings, tmp_path):
    tokenizer = tiny.bpe_tokenizer()
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 256}
    sizes |= {} if architecture == "gpt2" else {"num_key_value_heads": 2, "intermediate_size": 32}
    config = AutoConfig.for_model(architecture, vocab_size=len(tokenizer) + 3, eos_token_id=1, **sizes | settings)
    model = AutoModelForCausalLM.from_config(config).eval()
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.15 * torch.randn_like(weight)
    write_gguf(model, tokenizer, "tiny", tmp_path / "tiny.gguf", "f32")
    ids, converted = list(range(3, 60)), llama_cpp.Llama(str(tmp_path / "tiny.gguf"), logits_all=True, verbose=False)
    converted.eval(ids)
    np.testing.assert_allclose(converted.scores[len(ids) - 1], tiny.next_logits(model, ids, []), atol=0.02)


@pytest.mark.parametrize(("name", "has_added_words"), [(MODEL, False), (MODEL, True), ("distilbert/distilgpt2", False)])
def test_its_tokens_are_those_of_the_original(name, has_added_words, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(name)
    model, lines = tiny.model_for(tokenizer), ["Prithee, thou zorblax varlet!", "Zorblaxes and varlets, prithee."]
    if has_added_words:
        tokenizer, added = add_words(model, tokenizer, lines[:1] * 9)
        assert added["zorblax"] in tokenizer.encode(lines[0])
    write_gguf(model, tokenizer, "tiny", tmp_path / "tiny.gguf", "f16")
    converted = GgufTokenizer(Model(tmp_path / "tiny.gguf", True))
    for text in [*TEXTS[: 3 - has_added_words], *lines, *CHAT]:
        assert converted.encode(text) == tokenizer.encode(text)
        assert converted.decode(converted.encode(text)) == text


def test_a_quantised_export_replies(tmp_path):
    export_gguf(tmp_path, MODEL, quantize="Q4_K_M")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["Modelfile", "SmolLM2-135M-Instruct-Q4_K_M.gguf"]
    assert "Paris" in Responder.from_pretrained(tmp_path).reply(["What is the capital of France?"])[0]


@pytest.mark.parametrize("size", [0, 3, 1_000, 5_000_000])
def test_a_file_that_is_cut_short_is_one_line(path, tmp_path, capfd, size):
    with path.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(size))
    with pytest.raises(InputError, match="cut short or damaged"):
        Responder.from_pretrained(tmp_path / "cut.gguf")
    assert capfd.readouterr().err == ""


def test_damaged_weights_are_an_error_and_no_reply(tmp_path):
    model = tiny.model_for(tiny.bpe_tokenizer())
    model.lm_head.weight.data[5] = torch.nan
    write_gguf(model, tiny.bpe_tokenizer(), "tiny", tmp_path / "tiny.gguf", "f32")
    with pytest.raises(EngineError, match="damaged"):
        Responder.from_pretrained(tmp_path / "tiny.gguf", plain=True).reply(["my dog"])


def test_conversations_that_take_turns_read_only_what_is_new(responder, batches):
    chats = [Conversation(responder) for _ in range(3)]
    for turn in range(4):
        batches.clear()
        for number, chat in enumerate(chats):
            chat.say(CHAT[(number + turn) % len(CHAT)])
    assert max(map(max, batches)) < 25 < len(responder._prompter.encode(chats[0].turns[:-1])) / 4


def test_requests_share_each_pass(responder, batches):
    responder.changed(strategy="greedy").reply(CHAT)
    assert max(map(len, batches)) == len(CHAT)
    assert len(batches) <= 12 + len(CHAT)


def test_replies_that_do_not_fit_together_wait_for_room(path, batches):
    small = Responder.from_pretrained(path, context_size=256, strategy=Strategy({"min_new_tokens": 60}), plain=True)
    messages = [f"{number}. {CHAT[0] * 16}" for number in range(4)]
    together = small.reply(messages)
    assert sum(map(sum, batches)) > 512
    assert together == [small.reply([message])[0] for message in messages]


def chat(llama, message, **options):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": message}]
    processors = options.pop("processors", None) or steer_llama(llama, messages, **options.pop("steering", {}))
    answer = llama.create_chat_completion(
        messages, logits_processor=processors, temperature=0, max_tokens=12, **options
    )
    return answer["choices"][0]["message"]["content"]


def test_a_users_own_llama_is_steered_as_a_responder_is(llama, responder):
    greedy = responder.changed(strategy="greedy", system="Be brief.")
    assert [chat(llama, message) for message in CHAT] == greedy.reply(CHAT) != greedy.changed(index=None).reply(CHAT)


def test_the_manuals_code_runs(path, capsys):
    exec(example_with("steer_llama", "runtimes.md").replace("model.gguf", str(path)), {})
    assert capsys.readouterr().out.strip()


def test_logit_bias_and_the_steering_both_hold_and_the_processor_can_be_used_again(llama):
    asked = "Repeat after me: the dog and the cat."
    assert {"dog", "cat"} <= set(chat(llama, asked).rstrip('."').split())
    processors, (cat,) = steer_llama(llama, asked, never=["dog"]), llama.tokenize(b" cat", False)
    usual, biased, again = (
        chat(llama, asked, processors=processors, logit_bias=bias) for bias in (None, {cat: -100}, None)
    )
    assert "dog" not in usual + biased
    assert " cat " not in biased
    assert usual == again != biased


def test_a_fault_in_the_steering_ends_the_reply_and_is_logged(llama, monkeypatch, caplog):
    monkeypatch.setattr(Echo, "steer", lambda _, scores, draft, note: 1 / (len(draft.tokens) - 2))
    assert len(llama.tokenize(chat(llama, CHAT[0]).encode(), False)) == 2
    assert "ZeroDivisionError" in caplog.text
