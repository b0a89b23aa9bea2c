import math

import pytest
import tiny
import torch
from tiny import EOS, PAD, Recorder, generate, next_logits

from hf_relatedness import EntityEnhancer, InputError, MMIAntiLM

PROMPTS = ["my laptop", "the dog and a cat", "guitar"]


def spare_rows(model, tokenizer):
    """No trained model writes them, but a random one does."""
    return list(range(len(tokenizer), model.config.vocab_size)) or None


@torch.no_grad()
def unconditional(model, reply, form):
    if model.config.is_encoder_decoder and form == "paper":
        zeros = torch.zeros(1, 3, model.config.d_model, device=model.device)
        ids = torch.tensor([[PAD, *reply]], device=model.device)
        return model(encoder_outputs=(zeros,), decoder_input_ids=ids).logits[0, -1]
    return next_logits(model, [EOS], reply)


@pytest.mark.parametrize("form", ["default", "paper"])
@pytest.mark.parametrize("search", [{}, {"num_beams": 4}, {"do_sample": True, "num_return_sequences": 3}])
def test_every_step_equals_uncached_passes(model, words, form, search):
    torch.manual_seed(0)
    recorder = Recorder(MMIAntiLM(model, words, 0.6, 5, form=form))
    generate(model, words, PROMPTS, [recorder], min_new_tokens=8, suppress_tokens=spare_rows(model, words), **search)
    start = recorder.steps[0][0].shape[1]
    for number, (ids, before, after) in enumerate(recorder.steps):
        for reply, scores, found in zip(ids[:, start:].tolist(), before, after, strict=True):
            u = unconditional(model, reply, form)
            if form == "default":
                is_plausible = scores >= scores.max() + math.log(0.05)
                top, before_it = (words.decode([token]) for token in (scores.argmax(), [EOS, *reply][-1]))
                is_name = top == "Computer" and before_it not in (".", "<pad>", "</s>", "<unk>")
                insists = is_name or top in ("not", "million", "billion", "<pad>", "</s>", "<unk>")
                u = u.log_softmax(-1) * is_plausible * (scores.softmax(-1).max() < 0.9) * (not insists)
            expected = scores - 0.6 * u * (number < 5)
            torch.testing.assert_close(found.log_softmax(-1), expected.log_softmax(-1), atol=1e-4, rtol=0)


def test_it_passes_over_one_new_token_a_step_and_stops_after_its_first_words(words):
    model, shapes = tiny.model_for(words), []
    model.model.embed_tokens.register_forward_hook(lambda _, inputs, __: shapes.append(tuple(inputs[0].shape)))
    anti_lm = MMIAntiLM(model, words, first_words=3, unconditional_prompt="the a the")
    generate(model, words, ["my dog"] * 4, [anti_lm], min_new_tokens=8)
    assert [shape for shape in shapes if shape[0] != 4] == [(1, 3), (1, 1), (1, 1)]  # equal rows share a pass


def test_pieces_of_one_word_count_once(subwords):
    model = tiny.model_for(subwords)
    scores = torch.zeros(1, len(subwords), device=model.device)

    def acts_after(reply):
        ids = torch.tensor([[EOS, *subwords.encode(reply)]], device=model.device)
        return not torch.equal(MMIAntiLM(model, subwords, first_words=2, prompt_length=1)(ids, scores), scores)

    assert acts_after(" Zorblax")
    assert not acts_after(" Zorblax is")


def test_a_chat_model_is_asked_with_an_empty_message():
    tokenizer = tiny.word_tokenizer()
    tokenizer.chat_template = "{% for message in messages %}you {{ message.content }} . {% endfor %}i"
    model = tiny.model_for(tokenizer)
    scores = torch.zeros(1, len(tokenizer), device=model.device)
    found = MMIAntiLM(model, tokenizer, 1.0, form="paper")(torch.tensor([[5, 6]], device=model.device), scores)
    torch.testing.assert_close(found[0], -next_logits(model, tokenizer.encode("you . i"), []))


def test_eq_12(model, words):
    """argmax EE(O − λU) for the first words, then argmax EE(O)."""
    index, prompt, expected = tiny.index_of(form="paper", dog=["puppy", "bone", "cat", "milk"]), "my dog", []
    r = torch.zeros(model.config.vocab_size, device=model.device)
    r[words.convert_tokens_to_ids(["puppy", "bone", "cat", "milk"])] = 1
    while len(expected) < 8 and EOS not in expected:
        logits = next_logits(model, words.encode(prompt), expected)
        logits = logits - 0.6 * unconditional(model, expected, "paper") * (len(expected) < 3)
        expected.append(((1 + 0.8 * r) * logits)[: len(words)].argmax().item())
    processors = [
        MMIAntiLM(model, words, 0.6, 3, form="paper"),
        EntityEnhancer(index, words, [prompt], 0.8, form="paper", model=model),
    ]
    assert generate(model, words, [prompt], processors, suppress_tokens=spare_rows(model, words)) == [expected]


@pytest.mark.parametrize("scale", [1.5, 3.0])
def test_under_guidance_it_chooses_among_what_the_model_itself_finds_plausible(words, scale):
    model = tiny.model_for(words)

    def least_plausible(processors):
        (reply,) = generate(model, words, ["my dog"], processors, guidance_scale=scale, max_new_tokens=5)
        steps = [next_logits(model, words.encode("my dog"), reply[:place]) for place in range(len(reply))]
        return min((logits[token] - logits.max()).exp() for logits, token in zip(steps, reply, strict=True))

    assert least_plausible([MMIAntiLM(model, words, 2.0)]) >= 0.05
    with pytest.raises(InputError, match="use one"):
        least_plausible([MMIAntiLM(model, words, form="paper")])
