"""The processors, the seq2seq and training in bfloat16, on the GPU if there is one. Nothing is downloaded."""

import pytest
import tiny
import torch
from skips import needs_hardware
from transformers import TrainingArguments

from hf_relatedness import (
    EchoSuppressor,
    EntityEnhancer,
    InputError,
    RecurrentSeq2SeqConfig,
    RepetitionSuppressor,
    Responder,
    StyleTrainer,
    TrainingSettings,
    train_seq2seq,
    with_lora,
)
from hf_relatedness.decoding.strategies import STRATEGIES
from hf_relatedness.models.loading import has_bfloat16

UTTERANCES = ["my laptop", "the dog is a dog and not a cat", "guitar"]
PAIRS = [("my dog", "a bone"), ("my cat", "the milk"), ("my guitar", "a song")]

needs_bfloat16 = needs_hardware("bfloat16", has_bfloat16(torch.device(tiny.DEVICE)))


@pytest.mark.parametrize("form", ["default", "paper"])
@pytest.mark.parametrize("architecture", [*tiny.ARCHITECTURES, "recurrent"])
def test_every_strategy_steers_in_bfloat16(architecture, form, words):
    index = tiny.pets_and_gadgets(form)
    tokenizer = tiny.trained_tokenizer() if architecture == "recurrent" else words
    model = tiny.recurrent_model(tokenizer) if architecture == "recurrent" else tiny.model_for(words, architecture)
    responder = Responder(model.bfloat16(), tokenizer, index, alpha=9, form=form, system="", max_new_tokens=6)
    for strategy in tiny.strategies_for(model):
        topics = ["milk"] * STRATEGIES[strategy].chooses_sentences  # its first branch is boosted only for a topic
        steered = responder.changed(strategy=strategy, topics=topics)
        assert steered.reply(UTTERANCES, seed=0) != steered.changed(index=None).reply(UTTERANCES, seed=0), strategy


@tiny.needs_gpu
@pytest.mark.parametrize("beams", [1, 3])
def test_a_step_on_the_gpu_agrees_with_the_cpu(subwords, index, beams):
    torch.manual_seed(0)
    ids = torch.randint(3, len(subwords), (3, 12)).repeat_interleave(beams, 0)
    scores = torch.randn(len(ids), len(subwords))

    def last_step(device):
        own_ids, own_scores = ids.to(device), scores.to(device)
        processors = [
            RepetitionSuppressor(subwords),
            EntityEnhancer(index, subwords, UTTERANCES),
            EchoSuppressor(subwords, UTTERANCES),
        ]
        for length in range(4, 13):
            steered = [processor(own_ids[:, :length], own_scores) for processor in processors]
        return torch.stack(steered).cpu()

    torch.testing.assert_close(last_step("cuda"), last_step("cpu"))


@tiny.needs_gpu
@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_small_gradients_survive_mixed_precision(cell):
    model = tiny.recurrent_model(tiny.trained_tokenizer(), cell=cell).train()
    ids = torch.randint(4, 20, (8, 6), device="cuda")

    def gradient(is_mixed):
        with torch.autocast("cuda", torch.bfloat16, is_mixed):
            loss = model(input_ids=ids, labels=ids).loss
        return torch.autograd.grad(loss * 1e-9, model.get_input_embeddings().weight)[0] * 1e9

    assert torch.cosine_similarity(gradient(True).flatten(), gradient(False).flatten(), 0) > 0.99


@needs_hardware("a CPU alone, since a GPU is never refused", tiny.DEVICE == "cpu")
def test_an_lstm_is_refused_mixed_precision_on_a_cpu_without_bfloat16(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_relatedness.seq2seq.training.train.has_bfloat16", lambda _: False)
    config = RecurrentSeq2SeqConfig.from_preset("akama", embedding_size=32, hidden_size=32)
    with pytest.raises(InputError, match="no bfloat16"):
        train_seq2seq(PAIRS, tmp_path, config, TrainingSettings(max_steps=1, mixed_precision=True))


@pytest.mark.parametrize("preset", ["aso", pytest.param("akama", marks=needs_bfloat16)])
def test_the_seq2seq_learns_in_bfloat16(preset, tmp_path):
    config = RecurrentSeq2SeqConfig.from_preset(preset, embedding_size=32, hidden_size=32)
    settings = TrainingSettings(max_steps=80, batch_size=12, learning_rate=0.02, mixed_precision=True)
    train_seq2seq(PAIRS * 200, tmp_path, config, settings, valid=PAIRS)
    responder = Responder.from_pretrained(tmp_path, plain=True, dtype="bfloat16")
    assert (responder.model.device.type, responder.model.dtype) == (tiny.DEVICE, torch.bfloat16)
    assert responder.reply([utterance for utterance, _ in PAIRS]) == [reply.capitalize() for _, reply in PAIRS]


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_style_is_learnt_in_bfloat16(architecture, words, tmp_path):
    model = with_lora(tiny.model_for(words, architecture).bfloat16(), 8, [])
    arguments = TrainingArguments(tmp_path, max_steps=60, learning_rate=0.02, save_strategy="no", report_to="none")
    data = {"train_dataset": PAIRS * 8, "eval_dataset": PAIRS}
    trainer = StyleTrainer(model, arguments, processing_class=words, max_length=8, **data)
    before = trainer.evaluate()["eval_perplexity"]
    trainer.train()
    assert trainer.evaluate()["eval_perplexity"] < before / 2
