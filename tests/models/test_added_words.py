import copy

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import AutoPeftModelForCausalLM, AutoPeftModelForSeq2SeqLM
from transformers import AutoTokenizer, Qwen2Config

from hf_relatedness import InputError, Responder, StyleSettings, WordTokenizer, add_words, swap_words, train_style
from hf_relatedness.models.added_words.rows import is_tied
from hf_relatedness.models.added_words.tokens import with_words
from hf_relatedness.models.loading import load_generator, load_tokenizer
from hf_relatedness.style.examples import Collator, encode
from hf_relatedness.tokens.prompts import ModelTraits, Prompter

MODELS = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small", "google/flan-t5-small"]
WORDS = ["prithee", "Callicles", "crêperie", "わたくし"]
LINES = ["Come, prithee, to the crêperie.", "Well said, Callicles!  So, prithee go", "それはわたくしの café ですわ"]
MADE_UP = [f"I say zor{first}{second}ax" for first in "bdfgkl" for second in "aeiouy"]
ORDINARY = "The committee will meet on Tuesday", " to discuss the new budget and the plans for next year."


@pytest.fixture(scope="module", params=MODELS)
def changed(request):
    """(loss before, old tokenizer, model, new tokenizer, ids), with more new words than T5 has spare rows."""
    model, old = load_generator(request.param, dtype="float32")
    before = ordinary_loss(model, old), is_tied(model)
    return before, old, model, *add_words(model, old, LINES + MADE_UP)


@torch.no_grad()
def ordinary_loss(model, tokenizer):
    if model.config.is_encoder_decoder:
        batch = tokenizer(f"translate English to German: {ORDINARY[0]}", text_target="Der Ausschuss tagt am Dienstag")
        return model(**batch.convert_to_tensors("pt", True).to(model.device)).loss.item()
    ids = tokenizer("".join(ORDINARY), return_tensors="pt").input_ids.to(model.device)
    return model(input_ids=ids, labels=ids).loss.item()


def test_loss_on_ordinary_text_is_unchanged_and_so_is_tying(changed):
    (loss, was_tied), old, model, new, ids = changed
    assert len(ids) > 28
    assert len(model.get_output_embeddings().weight) == len(new) == len(old) + len(ids)
    assert ordinary_loss(model, new) == pytest.approx(loss, rel=0.01)
    assert is_tied(model) == was_tied


def test_a_new_row_is_the_mean_of_its_old_pieces(changed):
    _, old, model, _, ids = changed
    pieces = old.encode(" Callicles", add_special_tokens=False)
    for weight in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
        torch.testing.assert_close(weight[ids["Callicles"]], weight[pieces].mean(0))


def test_words_are_single_tokens_and_text_survives_saving(changed, tmp_path):
    _, old, model, new, ids = changed
    new.save_pretrained(tmp_path)
    model.config.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    used = {token for line in LINES for token in loaded.encode(line)}
    assert {ids[word] for word in WORDS} <= used
    assert loaded.chat_template == old.chat_template
    for text in [*LINES[:2], "a naïve  café, prithee."]:
        assert loaded.decode(loaded.encode(text)) == old.decode(old.encode(text))
    assert loaded.decode(loaded.encode("わたくし"), skip_special_tokens=True) == "わたくし"
    if old.unk_token_id not in old.encode(LINES[2]):
        assert loaded.decode(loaded.encode(LINES[2])) == LINES[2]


def test_longer_words_are_cut_nowhere_new(changed):
    _, old, _, new, _ = changed

    def cuts(tokenizer, text):
        return {end for _, end in tokenizer(text, return_offsets_mapping=True).offset_mapping}

    for text in ("a pritheeing", "an unprithee", "so Calliclesque", "the crêperies"):
        assert cuts(new, text) <= cuts(old, text)


def test_spare_rows_are_used_and_never_dropped():
    model, tokenizer = load_generator("google/flan-t5-small")
    _, ids = add_words(model, tokenizer, LINES)
    assert max(ids.values()) < len(model.lm_head.weight) == 32_128


@pytest.mark.parametrize("name", MODELS)
def test_an_adapter_with_added_words_replies_alike_through_peft_and_merged(name, tmp_path):
    pairs = [(f"Tell me of number {n}.", f"{LINES[n % 2]} {MADE_UP[n]}") for n in range(12)] + [("Hi", LINES[2])] * 4
    settings = StyleSettings(form="paper", method="lora", max_steps=1, batch_size=2, mixed_precision=False, rank=2)
    result = train_style(name, pairs, tmp_path, settings, compare=False)
    ours = Responder.from_pretrained(name, plain=True, dtype="float32").in_style(tmp_path)
    auto = AutoPeftModelForSeq2SeqLM if "t5" in name else AutoPeftModelForCausalLM
    through_peft = auto.from_pretrained(tmp_path / "adapter", dtype=torch.float32).to(ours.model.device)
    merged, tokenizer = load_generator(tmp_path, dtype="float32")
    assert "わたくし" in result.words
    prompt = tokenizer.encode(LINES[0])
    expected = tiny.next_logits(ours.model, prompt, [len(tokenizer) - 1])
    torch.testing.assert_close(
        tiny.next_logits(through_peft, prompt, [len(tokenizer) - 1]), expected, atol=2e-3, rtol=0
    )
    assert (tiny.next_logits(merged, prompt, [len(tokenizer) - 1]).softmax(0) - expected.softmax(0)).abs().sum() < 0.2


def test_the_end_of_a_reply_is_learnt_where_it_is_also_the_pad_token(changed):
    _, _, model, tokenizer, _ = changed
    prompter = Prompter(ModelTraits.of(model), tokenizer, None, 16)
    batch = Collator(model, prompter.end_of_reply)(encode([("Hi", "Yes."), ("Well?", "No, not I.")], prompter, 16))
    assert (batch["labels"] == prompter.end_of_reply).sum() == 2
    assert prompter.end_of_reply in prompter.stops


@given(st.lists(st.text("abé猫 ,.'\n", max_size=12), max_size=4), st.sampled_from(["bpe", "sentencepiece"]))
def test_any_text_comes_back_as_it_did(texts, kind):
    old = tiny.TOKENIZERS[kind]()
    new, _ = with_words(old, ["ab", "bé", "aba", "猫猫"], texts, 10)
    assert [new.decode(new.encode(text)) for text in texts] == [old.decode(old.encode(text)) for text in texts]


def test_a_japanese_word_inside_a_longer_one_is_passed_over():
    _, ids = with_words(tiny.bpe_tokenizer(), ["お嬢", "わたくし"], ["お嬢さまとお嬢ちゃん", "わたくしは"], 10)
    _, inside = with_words(tiny.bpe_tokenizer(), ["図書"], ["図書館へ"], 10)
    assert ("わたくし" in ids, inside) == (True, {})


def test_the_swap_gives_the_rarest_slots_to_the_commonest_new_words():
    old = WordTokenizer.train(["a a a a b b b c c d"])
    model = tiny.recurrent_model(old)
    before = copy.deepcopy(model)
    new, ids = swap_words(model, old, ["x y y a z z z"], 2)
    assert ids == {"z": old.encode("d")[0], "y": old.encode("c")[0]}
    assert new.decode(new.encode("a b c d x y z"), skip_special_tokens=False) == "A b <unk> <unk> <unk> y z </s>"
    assert len(new) == len(old) == model.config.vocab_size
    torch.testing.assert_close(model.encoder.embeddings.weight[ids["z"]], before.encoder.embeddings.weight[1])
    shares = model.lm_head.bias[list(ids.values())].exp().sum()
    torch.testing.assert_close(shares, before.lm_head.bias[1].exp())


def test_our_tokenizer_finds_an_added_word_only_whole():
    old = WordTokenizer.train(["猫が好きです。", "so then"], language="ja")
    new, ids = add_words(tiny.recurrent_model(old), old, ["わたくしは猫が好きですわ", "the"])
    assert {"わたくし", "わ", "the"} <= ids.keys()
    assert new.decode(new.encode("わたくしは猫が好きですわ then"), True) == "わたくしは猫が好きですわthen"


def test_subwords_cannot_be_swapped(subwords):
    with pytest.raises(InputError, match="add words instead"):
        swap_words(None, subwords, LINES)


def test_added_words_outlive_a_model_type_whose_tokenizer_class_is_forced(tmp_path):
    tokenizer, ids = with_words(AutoTokenizer.from_pretrained(MODELS[0]), ["prithee"], [], 1)
    tokenizer.save_pretrained(tmp_path)
    Qwen2Config().save_pretrained(tmp_path)
    assert load_tokenizer(tmp_path).encode(" prithee") == [ids["prithee"]]
