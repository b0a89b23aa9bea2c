"""The fast loop against stock `generate()`, token for token."""

import pytest
import tiny
import torch

from hf_relatedness import EntityEnhancer, InputError, MMIAntiLM, RepetitionSuppressor, Responder, fast_generate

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
            EntityEnhancer(INDEX, TOKENIZER, UTTERANCES, form=form, model=model),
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


def test_a_responder_takes_it_unless_it_streams():
    responder = Responder(tiny.recurrent_model(TOKENIZER), TOKENIZER, INDEX, max_new_tokens=12)
    streamed = [responder.reply_to_turns(["old", "turns", text], on_text=len) for text in UTTERANCES]
    assert responder.reply(UTTERANCES) == streamed


def test_sampling_is_refused_rather_than_ignored():
    with pytest.raises(InputError, match="use stock generate"):
        tiny.recurrent_model(TOKENIZER).generate(
            torch.tensor([[5]], device=tiny.DEVICE), do_sample=True, max_new_tokens=2, custom_generate=fast_generate
        )
