import subprocess
import sys

import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, linear
from torch.nn.utils.rnn import pack_padded_sequence
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_relatedness import InputError, MMIAntiLM, RecurrentSeq2SeqConfig, RecurrentSeq2SeqForConditionalGeneration
from hf_relatedness.seq2seq import output_loss
from hf_relatedness.seq2seq.layers import Dropout
from hf_relatedness.seq2seq.packed_gru import run_packed

VARIANTS = [
    {},
    {"cell": "lstm"},
    {"cell": "lstm", "attention": False, "bidirectional": False},
    {"attention": False, "num_hidden_layers": 1},
]
UTTERANCES = ["my laptop", "the dog is a dog and not a cat", ""]
TOKENIZER = tiny.trained_tokenizer()


@pytest.fixture(params=VARIANTS, ids=str)
def model(request):
    return tiny.recurrent_model(TOKENIZER, **request.param)


def batch_of(texts, **how):
    return TOKENIZER(texts, padding=True, return_tensors="pt", **how).to(tiny.DEVICE)


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_changes_no_logit(model, side):
    replies = torch.tensor([[2, 5, 6, 7], [2, 8, 0, 0], [2, 9, 4, 0]], device=tiny.DEVICE)
    batch = batch_of(UTTERANCES, padding_side=side)
    together = model(**batch, decoder_input_ids=replies).logits
    torch.testing.assert_close(model(batch.input_ids, decoder_input_ids=replies).logits, together)
    for utterance, reply, logits in zip(UTTERANCES, replies, together, strict=True):
        alone = model(**batch_of([utterance]), decoder_input_ids=reply[reply != 0][None]).logits[0]
        torch.testing.assert_close(logits[: len(alone)], alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize("search", [{}, {"num_beams": 4}, {"do_sample": True, "top_p": 0.9, "num_return_sequences": 2}])
def test_cached_and_uncached_decoding_agree(model, search):
    def decode(use_cache):
        torch.manual_seed(0)
        outputs = {"return_dict_in_generate": True, "output_logits": True, "output_attentions": True}
        return model.generate(**batch_of(UTTERANCES), use_cache=use_cache, max_new_tokens=9, **search, **outputs)

    widths = []
    model.decoder.layers.register_forward_hook(lambda _, inputs, __: widths.append(inputs[0].shape[1]))
    cached = decode(True)
    assert set(widths) == {1}
    uncached = decode(False)
    assert max(widths) > 3
    assert torch.equal(cached.sequences, uncached.sequences)
    torch.testing.assert_close(cached.logits, uncached.logits, atol=1e-4, rtol=0)


def test_save_and_load_round_trip(model, tmp_path):
    model.save_pretrained(tmp_path)
    TOKENIZER.save_pretrained(tmp_path)
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path).to(tiny.DEVICE)
    assert AutoTokenizer.from_pretrained(tmp_path)(UTTERANCES) == TOKENIZER(UTTERANCES)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert torch.equal(*(which.generate(**batch_of(UTTERANCES), max_new_tokens=9) for which in (loaded, model)))


@pytest.mark.parametrize("imports", ["hf_relatedness, transformers", "transformers, hf_relatedness"])
def test_format_1_opens_through_the_auto_classes_in_either_order_of_import(imports):
    code = f"""import sys, {imports}
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1])
output = model.generate(**tokenizer("my dog", return_tensors="pt"), max_new_tokens=9)
print(tokenizer.decode(output[0], skip_special_tokens=True))"""
    done = subprocess.run([sys.executable, "-c", code, tiny.STORED / "seq2seq-1"], capture_output=True, check=True)
    assert done.stdout.decode().strip() == "I like Rex."


def test_replies_never_hold_the_unknown_token(model, tmp_path):
    model.lm_head.bias.data[:3] = 50
    model.save_pretrained(tmp_path)
    for which in (model, AutoModelForSeq2SeqLM.from_pretrained(tmp_path).to(tiny.DEVICE)):
        replies = which.generate(**batch_of(UTTERANCES), do_sample=True, min_new_tokens=9, max_new_tokens=9)
        assert replies[:, 1:].min() > TOKENIZER.eos_token_id


def test_the_papers_u_has_zero_encoder_outputs_and_initial_state(model):
    reply = torch.tensor([[2, 5, 6]], device=tiny.DEVICE)
    encoded = model.encoder(**batch_of(["my dog"]))
    zeros = tuple(map(torch.zeros_like, (encoded.last_hidden_state, encoded.final_state)))
    u = model(encoder_outputs=zeros, decoder_input_ids=reply).logits[:, -1]
    anti_lm = MMIAntiLM(model, TOKENIZER, 1.0, form="paper")
    for length in (1, 2, 3):
        found = anti_lm(reply[:, :length], torch.zeros_like(u))
    torch.testing.assert_close(found, -u)


@pytest.mark.parametrize("training", [True, False])
def test_the_models_loss_and_gradients_equal_plain_cross_entropy(model, training):
    model.double().train(training or model.device.type == "cuda")  # cuDNN only differentiates in training
    labels = torch.tensor([[5, 6, 7, 3], [8, 3, -100, -100], [-100, 4, 3, -100]], device=tiny.DEVICE)
    fast = model(**batch_of(UTTERANCES), labels=labels, output_logits=False).loss
    logits = model.train(model.device.type == "cuda")(**batch_of(UTTERANCES), labels=labels).logits
    plain = cross_entropy(logits.transpose(1, 2), labels)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in (fast, plain)))
    summed = model(**batch_of(UTTERANCES), labels=labels, num_items_in_batch=2).loss
    torch.testing.assert_close(summed, plain * 8 / 2)


@given(st.integers(0, 150), st.booleans())
def test_the_sliced_loss_equals_plain_cross_entropy(tokens, mixed_precision):
    torch.manual_seed(tokens)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((tokens, 8), (50, 8), (50,))]
    targets = torch.randint(50, (tokens,))
    with pytest.MonkeyPatch.context() as patch, torch.autocast("cpu", enabled=mixed_precision):
        patch.setitem(output_loss._SLICE_BYTES, "cpu", 1)
        fast = output_loss.summed_cross_entropy(*inputs, targets)
    plain = cross_entropy(linear(*inputs), targets, reduction="sum")
    found, expected = ([loss, *torch.autograd.grad(loss * 0.3, inputs)] for loss in (fast, plain))
    for one, other in zip(found, expected, strict=True):
        assert (one - other).norm() <= other.norm() * (0.03 if mixed_precision else 1e-5)


@pytest.mark.parametrize("logit", [-30.0, -300.0])
def test_the_loss_of_a_hopeless_token_is_exact(logit):
    loss = output_loss.summed_cross_entropy(
        torch.zeros(1, 1), torch.zeros(2, 1), torch.tensor([0.0, logit]), torch.tensor([1])
    )
    assert loss.item() == pytest.approx(-logit)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.booleans(), st.integers(1, 3))
def test_the_written_out_gru_equals_torchs(lengths, bidirectional, layers):
    torch.manual_seed(0)
    gru = torch.nn.GRU(5, 4, layers, bidirectional=bidirectional).double()
    inputs = torch.randn(6, len(lengths), 5, dtype=torch.double, requires_grad=True)
    initial = torch.randn(layers * (1 + bidirectional), len(lengths), 4, dtype=torch.double, requires_grad=True)

    def results(run):
        outputs, final = run(pack_padded_sequence(inputs, lengths, enforce_sorted=False), initial)
        loss = outputs.data.sin().sum() + final.cos().sum()
        return [outputs.data, final, *torch.autograd.grad(loss, [inputs, initial, *gru.parameters()])]

    torch.testing.assert_close(results(lambda *both: run_packed(gru, *both, dropout=lambda x: x)), results(gru))


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.1)(torch.ones(100_001, 4))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.004)
    assert dropped.mean().item() == pytest.approx(1, abs=0.004)


def test_one_word_in_twenty_is_replaced_in_training_only():
    model, seen = tiny.recurrent_model(TOKENIZER, word_noise=0.05), []
    model.encoder.embeddings.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0]))
    ids = torch.tensor([[9] * 50 + [3]] * 400, device=tiny.DEVICE)
    model.train().encoder(ids)
    model.eval().encoder(ids)
    noisy, clean = ((~torch.isin(words, ids[0])).float().mean().item() for words in seen)
    assert (noisy, clean) == (pytest.approx(0.05, abs=0.007), 0)
    assert (seen[0] <= 3).sum() == 400  # no special token comes or goes


def test_the_presets_have_the_papers_sizes():
    with torch.device("meta"):
        aso, akama = (
            RecurrentSeq2SeqForConditionalGeneration(RecurrentSeq2SeqConfig.from_preset(name))
            for name in ("aso", "akama")
        )
    assert (
        str(aso.encoder.layers.rnn) == "GRU(300, 128, num_layers=2, batch_first=True, dropout=0.1, bidirectional=True)"
    )
    assert str(aso.decoder.layers.rnn) == "GRU(300, 128, num_layers=2, batch_first=True, dropout=0.1)"
    assert str(akama.encoder.layers.rnn) == "LSTM(1024, 2048, num_layers=2, batch_first=True, dropout=0.2)"
    assert (akama.decoder.combine, akama.lm_head.out_features) == (None, 25_000 + 4)
    with pytest.raises(InputError, match="cell must be one of gru, lstm"):
        RecurrentSeq2SeqConfig(cell="rnn")
