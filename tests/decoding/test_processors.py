"""What every processor must do, in both forms."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import peft
import pytest
import tiny
import torch
from tiny import Recorder, generate
from transformers import pipeline

from hf_relatedness import EchoSuppressor, EntityEnhancer, InputError, MMIAntiLM, RepetitionSuppressor

INDEX = tiny.pets_and_gadgets()
UTTERANCES = ["my laptop", "the dog is a dog and not a cat", "guitar"]
FORMS = ("default", "paper")
BUILDERS = {
    "enhancer": lambda model, tok, texts, form="default", **more: EntityEnhancer(
        tiny.pets_and_gadgets(form), tok, texts, 3.0, form=form, model=model, **more
    ),
    "anti-lm": lambda model, tok, texts, **more: MMIAntiLM(model, tok, 1.5, **more),
    "suppressor": lambda model, tok, texts, **more: RepetitionSuppressor(tok, 4.0, model=model, **more),
    "echo": lambda model, tok, texts, form=None, **more: EchoSuppressor(tok, texts, **more),  # it has one form
}
STRATEGIES = {
    "greedy": {},
    "beams": {"num_beams": 3},
    "beams-returned": {"num_beams": 3, "num_return_sequences": 2},
    "sampling": {"do_sample": True, "top_k": 0, "num_return_sequences": 2},
    "top-k": {"do_sample": True, "top_k": 5},
    "top-p": {"do_sample": True, "top_p": 0.6},
}
each_search = pytest.mark.parametrize("search", [{}, {"num_beams": 3}], ids=["greedy", "beams"])


@pytest.fixture(params=[(name, form) for name in BUILDERS for form in FORMS[: 1 + (name != "echo")]], ids="-".join)
def build(request):
    name, form = request.param
    return lambda *arguments, **more: BUILDERS[name](*arguments, form=form, **more)


def all_three(model, tokenizer, utterances, **more):
    return [BUILDERS[name](model, tokenizer, utterances, **more) for name in ("anti-lm", "suppressor", "enhancer")]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_each_strategy_is_steered_and_bans_hold(build, model, words, strategy):
    banned = words.convert_tokens_to_ids(["computer", "puppy", "the"])
    recorder = Recorder(build(model, words, UTTERANCES))
    torch.manual_seed(0)
    settings = STRATEGIES[strategy] | {"suppress_tokens": banned, "min_new_tokens": 24, "max_new_tokens": 24}
    generate(model, words, UTTERANCES, [recorder], **settings)
    assert all(torch.equal(before.isfinite(), after.isfinite()) for _, before, after in recorder.steps)
    assert not any(after.isnan().any() for *_, after in recorder.steps)
    assert not all(torch.allclose(before.softmax(-1), after.softmax(-1)) for _, before, after in recorder.steps)


@each_search
@pytest.mark.parametrize("form", ["default", "paper"])
@pytest.mark.parametrize("kind", tiny.TOKENIZERS)
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_each_row_of_a_padded_batch_gets_the_reply_it_gets_alone(architecture, kind, form, search):
    tokenizer = tiny.TOKENIZERS[kind]()
    model = tiny.model_for(tokenizer, architecture)

    def replies(texts):
        return generate(model, tokenizer, texts, all_three(model, tokenizer, texts, form=form), **search)

    assert replies(UTTERANCES) == [replies([utterance])[0] for utterance in UTTERANCES]


@each_search
def test_a_used_or_interrupted_object_acts_like_a_fresh_one(build, model, words, search):
    def interrupt(input_ids, scores):
        if next(countdown) == 0:
            raise KeyboardInterrupt
        return scores

    used = build(model, words, ["my laptop"])
    countdown = iter(range(2, -1, -1))
    with pytest.raises(KeyboardInterrupt):
        generate(model, words, ["my dog"], [used, interrupt], min_new_tokens=8, **search)
    # The same again, one longer than the last call, shorter, and much longer.
    for prompt in ["my dog", "my dog", "cat " * 10, "cat", "i is a cat", "screen " * 30]:
        fresh = build(model, words, ["my laptop"])
        settings = search | {"min_new_tokens": 8}
        assert generate(model, words, [prompt], [used], **settings) == generate(
            model, words, [prompt], [fresh], **settings
        )


@pytest.mark.parametrize("name", BUILDERS)
def test_prompt_length_tells_a_new_prompt_from_the_last_output(name, words):
    model = tiny.model_for(words)
    output = torch.tensor([words.encode("my laptop screen screen")], device=tiny.DEVICE)
    scores = torch.linspace(1, 2, len(words), device=tiny.DEVICE)[None]

    def first_step_on_the_last_output(**told):
        used = BUILDERS[name](model, words, ["my laptop"], prompt_length=None)
        for length in (2, 3):
            used(output[:, :length], scores)
        vars(used).update(told)
        return used(output, scores)

    fresh = BUILDERS[name](model, words, ["my laptop"])(output, scores)
    assert torch.equal(first_step_on_the_last_output(prompt_length=4), fresh)
    assert not torch.equal(first_step_on_the_last_output(), fresh)


@pytest.mark.parametrize("assistance", ["lookup", "assistant"])
def test_going_back_changes_nothing(build, subwords, assistance):
    model, prompt = tiny.model_for(subwords), ["my laptop and my laptop and my"]
    helper = {"assistant_model": tiny.model_for(subwords, seed=1)}
    helper = {"prompt_lookup_num_tokens": 3} if assistance == "lookup" else helper
    plain, assisted = (
        generate(model, subwords, prompt, [build(model, subwords, prompt)], max_new_tokens=16, **more)
        for more in ({}, helper)
    )
    assert assisted == plain


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.parametrize("constant", [-100.0, 30.0])
def test_default_forms_ignore_a_constant_added_to_the_logits(name, constant, model, words):
    def steps(shift):
        recorder = Recorder(BUILDERS[name](model, words, UTTERANCES))
        generate(model, words, UTTERANCES, [lambda _, scores: scores + shift, recorder])
        return torch.stack([after.log_softmax(-1) for *_, after in recorder.steps])

    torch.testing.assert_close(steps(constant), steps(0.0), atol=1e-3, rtol=0)


@each_search
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_gives_no_nan(build, words, dtype, search):
    model = tiny.model_for(words).to(dtype)
    recorder = Recorder(build(model, words, UTTERANCES))
    generate(model, words, UTTERANCES, [recorder], suppress_tokens=[words.vocab["screen"]], **search)
    assert all(torch.equal(before.isfinite(), after.isfinite()) for _, before, after in recorder.steps)


@each_search
@pytest.mark.parametrize("form", ["default", "paper"])
def test_through_pipeline_and_peft(words, form, search):
    model, prompt = tiny.model_for(words), "my laptop"
    (expected,) = generate(model, words, [prompt], all_three(model, words, [prompt], form=form), **search)
    assert [expected] != generate(model, words, [prompt], [], **search)

    (piped,) = pipeline("text-generation", model=model, tokenizer=words, device=model.device)(
        prompt,
        logits_processor=all_three(model, words, [prompt], form=form),
        **{"max_new_tokens": 8, "do_sample": False, "return_tensors": True} | search,
    )
    assert piped["generated_token_ids"][2:] == expected

    wrapped = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj"]))
    assert generate(wrapped, words, [prompt], all_three(wrapped, words, [prompt], form=form), **search) == [expected]


@pytest.mark.parametrize("opened_by", ["model", "template"])
@pytest.mark.parametrize("tags_are_tokens", [True, False])
def test_steering_starts_after_a_think_block(build, opened_by, tags_are_tokens):
    tokenizer = tiny.bpe_tokenizer()
    if tags_are_tokens:
        tokenizer.add_tokens(["<think>", "</think>"])
    model = tiny.model_for(tokenizer)
    scores = torch.linspace(1, 2, len(tokenizer), device=tiny.DEVICE)[None]

    def after(prompt, written):
        processor, ids = build(model, tokenizer, ["my laptop"]), tokenizer.encode(prompt)
        for token in tokenizer.encode(written):
            processor(torch.tensor([ids], device=tiny.DEVICE), scores)
            ids.append(token)
        return processor(torch.tensor([ids], device=tiny.DEVICE), scores)

    prompt, opening = ("my laptop", "<think>\n") if opened_by == "model" else ("my laptop<think>\n", "")
    thought = f"{opening}a computer and a screen and a screen, I think."
    assert torch.equal(after(prompt, thought), scores)
    torch.testing.assert_close(after(prompt, f"{thought}</think> cat cat"), after("my laptop", " cat cat"))
    assert not torch.equal(after("<think> is a tag and my laptop is not a cat or a dog", " cat cat"), scores)


def test_a_prompt_given_as_embeddings_gets_the_same_reply(words):
    model, prompt = tiny.model_for(words), ["my laptop"]
    embedded = model.get_input_embeddings()(torch.tensor([words.encode(prompt[0])], device=model.device))
    reply = model.generate(inputs_embeds=embedded, logits_processor=all_three(model, words, prompt), max_new_tokens=8)
    assert reply.tolist() == generate(model, words, prompt, all_three(model, words, prompt))


def test_threads_that_share_a_model_do_not_meet(words):
    model = tiny.model_for(words)

    def reply(utterance):
        return generate(model, words, [utterance], all_three(model, words, [utterance], form="paper"), num_beams=3)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(reply, UTTERANCES * 3)) == list(map(reply, UTTERANCES * 3))


def test_the_hook_goes_with_the_processors(words):
    model = tiny.model_for(words)
    processors = all_three(model, words, UTTERANCES, form="paper")
    generate(model, words, UTTERANCES, processors, num_beams=2)
    assert len(model._forward_hooks) == 1
    del processors
    gc.collect()
    assert not model._forward_hooks


def test_ten_thousand_words_take_no_more_lines_of_python_than_ten():
    names = ["".join(chr(97 + int(digit)) for digit in f"{number:05}") for number in range(10_000)]
    tokenizer = tiny.word_tokenizer(["hub", *names])

    def lines(words):
        def count(*_):
            run.append(1)
            return count

        enhancer, run = EntityEnhancer(tiny.index_of(hub=names[:words]), tokenizer, ["hub"] * 2), []
        ids, scores = torch.full((2, 3), 3), torch.zeros(2, len(tokenizer))
        assert (enhancer(ids[:, :2], scores) > 0).sum() == words * 2
        gc.collect()
        sys.settrace(count)
        try:
            enhancer(ids, scores)
        finally:
            sys.settrace(None)
        return len(run)

    assert lines(10_000) <= lines(10)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda model, tok: EntityEnhancer(INDEX, tok, ["dog"], alpha=-1), "alpha must be .* not -1"),
        (lambda model, tok: EntityEnhancer(INDEX, tok, ["dog"], alpha=float("nan")), "alpha must be"),
        (lambda model, tok: EntityEnhancer(INDEX, tok, []), "one for each prompt"),
        (lambda model, tok: EntityEnhancer("folder", tok, ["dog"]), "must be a RelatednessIndex"),
        (lambda model, tok: EntityEnhancer(INDEX, tok, ["dog"], form="paper"), "needs model="),
        (lambda model, tok: MMIAntiLM(model, tok, weight=-1), "weight must be"),
        (lambda model, tok: MMIAntiLM(model, tok, form="Paper"), "form must be"),
        (lambda model, tok: RepetitionSuppressor(tok, -1), "strength must be"),
    ],
)
def test_bad_settings_name_the_cause(words, make, cause):
    with pytest.raises(InputError, match=cause):
        make(tiny.model_for(words), words)
