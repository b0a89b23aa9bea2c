"""The fast loop against stock `generate()`, token for token."""

import pytest
import tiny
import torch
from skips import needs_hardware
from transformers import LogitsProcessorList, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from hf_relatedness import EntityEnhancer, InputError, MMIAntiLM, RepetitionSuppressor, fast_generate
from hf_relatedness.models.cpu_linear import CpuLinear, use_cpu_linear
from hf_relatedness.models.rows import CausalRows
from hf_relatedness.runtimes.transformers.sampling import Sampler

FILLER = [f"w{number}" for number in range(700)]  # several blocks of tokens
TOKENIZER = tiny.trained_tokenizer(FILLER)
INDEX = tiny.index_of(laptop=FILLER[::7], dog=FILLER[3::40], guitar=["music", "ice cream"])
UTTERANCES = ["my laptop", "the dog is a dog and not a cat", "guitar", "", "dog laptop"]
SEARCHES = [
    {},
    {"min_new_tokens": 4, "repetition_penalty": 1.5},
    {"num_beams": 5, "early_stopping": "never"},
    {"num_beams": 3, "early_stopping": True, "num_return_sequences": 3, "length_penalty": 2.0},
    {"num_beams": 2, "min_new_tokens": 3, "no_repeat_ngram_size": 2, "eos_token_id": [3, 8]},
    {"num_beams": 4, "length_penalty": 0.0, "num_return_sequences": 2},
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [None, "default", "paper"])
@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_it_gives_the_tokens_of_stock_generate(search, form, seed):
    model = tiny.recurrent_model(TOKENIZER, seed, cell=("gru", "lstm")[seed % 2])
    model.lm_head.bias.data[TOKENIZER.eos_token_id] = 5  # so that replies end at various lengths
    batch = TOKENIZER(UTTERANCES, padding=True, return_tensors="pt").to(model.device)

    def decode(**how):
        processors = form and [
            MMIAntiLM(model, TOKENIZER, form=form),
            RepetitionSuppressor(TOKENIZER, form=form, model=model),
            EntityEnhancer(tiny.pets_and_gadgets(form), TOKENIZER, UTTERANCES, form=form, model=model),
        ]
        return model.generate(**batch, logits_processor=processors, max_new_tokens=12, **search, **how).tolist()

    assert decode(custom_generate=fast_generate) == decode()


def test_ties_in_bfloat16_go_the_same_way():
    model = tiny.recurrent_model(TOKENIZER).bfloat16()
    model.lm_head.weight.data[300:600] = model.lm_head.weight.data[:300]
    batch = TOKENIZER(UTTERANCES, padding=True, return_tensors="pt").to(model.device)
    assert torch.equal(
        *(model.generate(**batch, max_new_tokens=12, custom_generate=how) for how in (fast_generate, None))
    )


@pytest.mark.parametrize(
    "search",
    [*SEARCHES, pytest.param({"num_beams": 3, "do_sample": True, "top_p": 0.9}, marks=tiny.needs_sorted_sampled_beams)],
    ids=str,
)
def test_so_it_does_for_transformers(model, words, index, search):
    prompts = [f"{'a cat is not a dog ' * 4} {utterance}" for utterance in (*UTTERANCES, "guitar")]

    def decode(**how):
        torch.manual_seed(0)
        processors = [MMIAntiLM(model, words), EntityEnhancer(index, words, prompts)]
        settings = {"max_new_tokens": 60, "eos_token_id": [1, 7]} | search | how
        batch = words(prompts, padding=True, return_tensors="pt").to(model.device)
        return model.generate(**batch, logits_processor=processors, **settings).tolist()

    assert decode(custom_generate=fast_generate) == decode()


@needs_hardware("a CPU alone, since an accelerator reads all the columns at once", tiny.DEVICE == "cpu")
@pytest.mark.parametrize("shared", [[], [9] * 8], ids=["nothing shared", "a shared beginning"])
@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_prompts_of_mixed_length_are_read_with_little_padding(words, architecture, shared):
    model, read = tiny.model_for(words, architecture), []
    lengths = torch.randint(1, 110, [24]).tolist()
    prompts = [shared + torch.randint(3, len(words), [length]).tolist() for length in lengths]
    prompts.append(prompts[3])
    with (
        torch.no_grad(),
        model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel())),
    ):
        rows = CausalRows(model, prompts)
        first = rows.logits
        rows.advance(torch.full((len(prompts), 1), 5))
    for logits, reply in ((first, []), (rows.logits, [5])):
        expected = torch.stack([tiny.next_logits(model, prompt, reply) for prompt in prompts])
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)
    assert sum(read) - sum(lengths) < (24 * max(lengths) - sum(lengths)) / 2


def test_the_model_runs_only_rows_that_have_not_ended(words):
    model, rows = tiny.model_for(words), []
    model.model.embed_tokens.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    batch = words(UTTERANCES[:3], padding=True, return_tensors="pt").to(model.device)
    ends = {"eos_token_id": list(range(1, 8)), "max_new_tokens": 40, "suppress_tokens": [tiny.PAD]}
    new = model.generate(**batch, **ends, custom_generate=fast_generate)[:, batch.input_ids.shape[1] :]
    assert sum(rows) == (new != tiny.PAD).sum() < new.numel()


@pytest.mark.parametrize("spread", [0.3, 3.0])  # a nucleus of thousands of tokens, or of a few
@pytest.mark.parametrize("settings", [(1.0, 0, 1.0), (0.7, 5, 1.0), (0.8, 0, 0.6), (1.3, 20, 0.9), (1.0, 0, 0.0)])
def test_samples_follow_the_stock_warpers(settings, spread):
    torch.manual_seed(0)
    scores = torch.randn(1, 1_500, device=tiny.DEVICE) * spread
    scores[0, ::3] = -torch.inf
    temperature, top_k, top_p = settings
    warpers = [
        TemperatureLogitsWarper(temperature),
        *([TopKLogitsWarper(top_k)] if top_k else []),
        TopPLogitsWarper(top_p),
    ]
    expected = LogitsProcessorList(warpers)(None, scores).softmax(-1)[0]
    drawn = Sampler.taken_from(warpers).draw(scores.expand(4_000, -1))
    assert not warpers
    assert (expected[drawn] > 0).all()
    shares, order = torch.bincount(drawn, minlength=len(expected)) / len(drawn), expected.argsort()
    assert (shares - expected)[order].cumsum(0).abs().max() < 0.03  # Kolmogorov–Smirnov, at p = 0.001


@pytest.mark.parametrize("rows", [1, 3, 9, 16, 201])
@pytest.mark.parametrize("layer", [(256, 256, True), (300, 257, False), (64, 2_048, True)], ids=str)
def test_cpu_linear_computes_the_same(layer, rows):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(*layer), torch.randn(rows, 2, layer[0])[:, -1:]
    use_cpu_linear(model := torch.nn.Sequential(layer))
    with torch.no_grad():
        torch.testing.assert_close(model(inputs), layer(inputs))
    assert model[0].weight is layer.weight
    assert isinstance(model[0], CpuLinear) == torch.backends.mkl.is_available()


def test_what_it_cannot_return_is_refused_rather_than_ignored():
    ids, model = torch.tensor([[5]], device=tiny.DEVICE), tiny.recurrent_model(TOKENIZER)
    with pytest.raises(InputError, match="use stock generate"):
        model.generate(ids, return_dict_in_generate=True, max_new_tokens=2, custom_generate=fast_generate)
