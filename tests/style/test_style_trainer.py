import copy

import pytest
import tiny
import torch
from transformers import TrainingArguments

from hf_relatedness import Responder, StyleTrainer, add_words, with_lora
from hf_relatedness.style import examples
from hf_relatedness.style.token_rows import token_rows_by_hook
from hf_relatedness.tokens.prompts import ModelTraits, Prompter

PAIRS = [("my dog", "the bone zorblax."), ("is it a laptop, my laptop", "not"), ("music", "a song and a zorblax note.")]
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}</s>{% endfor %}bot:"


def trainer_for(model, tokenizer, tmp_path, system="you and i", **settings):
    arguments = TrainingArguments(tmp_path, report_to="none", save_strategy="no", use_cache=True, **settings)
    data = {"train_dataset": PAIRS, "eval_dataset": PAIRS, "max_length": 24}
    return StyleTrainer(model, arguments, processing_class=tokenizer, system=system, **data)


def plain_nats(model, dataset):
    """Each example alone, by the model's own loss."""
    total = 0
    for prompt, reply in dataset:
        is_seq2seq = model.config.is_encoder_decoder
        ids, labels = (prompt, reply) if is_seq2seq else (prompt + reply, [-100] * len(prompt) + reply)
        inputs = {"input_ids": torch.tensor([ids]), "labels": torch.tensor([labels])}
        total += model(**{name: part.to(model.device) for name, part in inputs.items()}).loss * len(reply)
    return total


@pytest.mark.parametrize("row_tokens", [320, 30])
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_loss_and_gradients_are_those_of_plain_peft_on_the_responses(architecture, row_tokens, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_ROW_TOKENS", row_tokens)
    model = tiny.model_for(tiny.bpe_tokenizer(), architecture)
    tokenizer, ids = add_words(model, tiny.bpe_tokenizer(), [response for _, response in PAIRS])
    model = with_lora(model, 2, list(ids.values())).eval()
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    for weight in trained.values():
        weight.data += 0.1 * torch.randn_like(weight)
    trainer = trainer_for(model, tokenizer, tmp_path)
    expected = plain_nats(model, trainer.train_dataset)
    batch = trainer._prepare_inputs(trainer.data_collator(trainer.train_dataset))
    with token_rows_by_hook(model):
        nats = trainer.summed_loss(model, batch)
    assert ("owners" in batch) == (architecture != "t5")
    torch.testing.assert_close(nats, expected)
    gradients = [dict(zip(trained, torch.autograd.grad(loss, [*trained.values()]))) for loss in (nats, expected)]  # noqa: B905
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    rows = [gradient for name, gradient in gradients[0].items() if "tokens" in name]
    assert len(rows) == (1 if architecture == "t5" else 2)  # the others here have an output layer of their own
    assert all(gradient[0].any() for gradient in rows)
    tokens = sum(len(reply) for _, reply in trainer.train_dataset)
    assert trainer.evaluate()["eval_loss"] == pytest.approx(expected.item() / tokens, rel=1e-4)


def test_several_gpus_are_not_for_data_parallel(words, tmp_path):
    arguments = TrainingArguments(tmp_path, per_device_train_batch_size=2, report_to="none")
    arguments._n_gpu = 2
    trainer = StyleTrainer(tiny.model_for(words), arguments, processing_class=words, train_dataset=PAIRS, max_length=8)
    assert trainer._wrap_model(trainer.model) is trainer.model
    assert len(trainer.get_train_dataloader()) == 2


def test_a_model_with_a_sliding_window_gets_padded_rows(tmp_path):
    from transformers import MistralConfig, MistralForCausalLM

    tokenizer = tiny.bpe_tokenizer()
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = MistralForCausalLM(
        MistralConfig(vocab_size=len(tokenizer), num_key_value_heads=1, sliding_window=4, **sizes)
    )
    trainer = trainer_for(model, tokenizer, tmp_path)
    batch = trainer._prepare_inputs(trainer.data_collator(trainer.train_dataset))
    torch.testing.assert_close(trainer.summed_loss(model, batch), plain_nats(model, trainer.train_dataset))


def test_accumulated_steps_equal_one_large_one(tmp_path):
    tokenizer = tiny.bpe_tokenizer()
    models = [tiny.model_for(tokenizer), tiny.model_for(tokenizer)]
    for model, (size, steps) in zip(models, [(3, 1), (1, 3)], strict=True):
        sizes = {"per_device_train_batch_size": size, "gradient_accumulation_steps": steps}
        trainer_for(model, tokenizer, tmp_path, max_steps=1, optim="sgd", learning_rate=0.1, **sizes).train()
    torch.testing.assert_close(*(model.state_dict() for model in models))
    assert not torch.equal(models[0].lm_head.weight, tiny.model_for(tokenizer).lm_head.weight)


@pytest.mark.parametrize("template", [TEMPLATE, None])
def test_it_learns_to_stop_when_the_pad_token_is_the_end_token(template, tmp_path):
    tokenizer = copy.deepcopy(tiny.bpe_tokenizer())
    tokenizer.pad_token, tokenizer.chat_template = tokenizer.eos_token, template
    model = tiny.model_for(tokenizer)
    trainer_for(model, tokenizer, tmp_path, "", max_steps=120, learning_rate=0.03).train()
    utterances, responses = zip(*PAIRS, strict=True)
    assert Responder(model, tokenizer, None, system="").reply(utterances) == list(responses)


def test_long_texts_keep_whole_sentences_and_a_cut_one_has_no_end(words):
    prompter = Prompter(ModelTraits.of(tiny.model_for(words, "t5")), words, "", 8)
    pairs = [("the a my is and i you", "a dog . my cat . the bone"), ("it", "the a my is and i you")]
    whole, cut = examples.encode(pairs, prompter, 4)
    assert words.decode(whole.prompt) == "<unk> is and i you <unk>"
    assert [words.decode(example.reply) for example in (whole, cut)] == ["a dog . </s>", "the a my is"]
