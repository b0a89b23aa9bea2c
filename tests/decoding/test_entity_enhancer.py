import math

import networkx as nx
import pytest
import tiny
import torch
from tiny import generate, index_of

from hf_relatedness import EntityEnhancer, InputError, RelatednessIndex


def lifts(index, tokenizer, utterance, reply="", scores=None, prompt="the", **settings):
    """Token text -> how much the enhancer adds after `reply`, for the tokens that it changes."""
    start = tokenizer.encode(prompt)
    ids = torch.tensor([start + (tokenizer.encode(reply) if reply else [])])
    scores = flat(tokenizer) if scores is None else scores
    change = (
        EntityEnhancer(index, tokenizer, [utterance], prompt_length=len(start), **settings)(ids, scores) - scores
    )[0]
    return {text_of(tokenizer, token): change[token].item() for token in change.nonzero()[:, 0].tolist()}


def flat(tokenizer, **logits):
    """Equal scores but for the named words, and for "and", which is just ahead."""
    scores = torch.zeros(1, len(tokenizer))
    for word, logit in ({"and": 0.01} | logits).items():
        scores[0, token_of(tokenizer, f" {word}")] = logit
    return scores


def text_of(tokenizer, token):
    return tokenizer.convert_ids_to_tokens(token).replace("Ġ", " ").replace("▁", " ")


def token_of(tokenizer, text):
    tokens = (text.replace(" ", space) for space in ("Ġ", "▁", ""))
    return next(tokenizer.vocab[token] for token in tokens if token in tokenizer.vocab)


def test_eq_6_by_hand(words):
    pairs = [("dog", "bone"), ("dog", "bone puppy"), ("cat", "puppy"), ("cat", "milk")] + [("guitar", "song")] * 4
    index = RelatednessIndex.from_corpus(pairs, form="paper")  # dog: bone 2 bits, puppy 1; cat: milk 2, puppy 1
    scores = flat(words, bone=3.0, puppy=-2.0, milk=5.0, song=4.0)
    model = tiny.model_for(words)
    expected = {"bone": 0.1 * 2 * 3, "puppy": 0.1 * 1 * -2}
    assert lifts(index, words, "dog", "bone", scores, form="paper", model=model) == pytest.approx(expected)
    expected["milk"] = 0.1 * 2 * 5
    assert lifts(index, words, "cat dog", "", scores, form="paper", model=model) == pytest.approx(expected)


def test_the_default_form_by_hand(words):
    index = index_of(dog=["bone", "puppy", "milk"])
    scores = flat(words, cat=1.0, bone=1.0, puppy=-1.0, milk=-20.0)  # the model rules "milk" out

    def after(reply, utterance="dog", scores=scores):
        return lifts(index, words, utterance, reply, scores, alpha=3.0)

    assert after("a") == pytest.approx({"bone": 3, "puppy": 3})
    assert after("") == pytest.approx({"bone": 1.5, "puppy": 1.5})  # as the first word
    assert after("a bone") == pytest.approx({"puppy": 1.5})  # right after another
    assert after("a", "Define the word dog.") == after("a", "Repeat this: a dog") == {}
    torn = torch.full_like(scores, -30)  # halfway from the start of doubt, at 0.45, to being sure
    torn[0, words.convert_tokens_to_ids(["cat", "bone"])] = torch.tensor([0.675, 0.325]).log()
    assert after("a", scores=torn) == pytest.approx({"bone": 1.5}, abs=1e-4)


@pytest.mark.parametrize("utterance", ["", "😀", "unheard of"])
def test_with_no_known_word_the_reply_is_plain(index, model, words, utterance):
    enhancer = EntityEnhancer(index, words, [utterance, "dog"], alpha=20)
    steered, plain = (generate(model, words, ["my cat"] * 2, processors) for processors in ([enhancer], []))
    assert steered[0] == plain[0]
    assert steered[1] != plain[1]


def test_words_in_the_prompt_are_neither_sources_nor_said(index, words):
    assert lifts(index, words, "dog", prompt="guitar laptop bone puppy") == lifts(index, words, "dog") != {}


@pytest.mark.parametrize(("utterances", "prompts"), [(2, 3), (3, 2), (1, 2), (2, 4)])
def test_a_wrong_count_of_utterances_gives_both_numbers(index, words, utterances, prompts):
    enhancer = EntityEnhancer(index, words, ["dog"] * utterances)
    with pytest.raises(InputError, match=rf"{utterances} utterance.* {prompts} row"):
        generate(tiny.model_for(words), words, ["dog", "cat", "milk", "bone"][:prompts], [enhancer])


def test_a_word_is_boosted_in_each_case_but_not_inside_another(subwords):
    index = index_of(laptop=["computer", "book"])
    spaced = {" computer", " Computer", " book", " Book"}
    assert spaced | {"computer", "Computer", "book"} <= set(lifts(index, subwords, "laptop"))
    after_note = set(lifts(index, subwords, "laptop", " note"))
    assert spaced <= after_note
    assert all(text.startswith(" ") for text in after_note)


def test_later_pieces_are_boosted_only_after_the_earlier_ones(subwords):
    index = index_of(laptop=["macbook", "ice cream"])
    assert {" mac", " Mac", " ice"} <= set(lifts(index, subwords, "laptop"))
    assert not {"book", " book", " cream"} & set(lifts(index, subwords, "laptop"))
    assert {"book", "Book"} <= set(lifts(index, subwords, "laptop", " Mac"))
    assert " cream" in lifts(index, subwords, "laptop", " ice")
    assert "book" not in lifts(index, subwords, "laptop", " notemac")
    assert "book" not in lifts(index, subwords, "laptop", " mac,")


def test_a_common_word_is_not_boosted_for_a_rare_one_that_it_begins():
    tokenizer, index = tiny.sentencepiece_tokenizer(), index_of(stage=["theatrics"])
    assert " the" not in lifts(index, tokenizer, "stage")
    assert "atrics" in lifts(index, tokenizer, "stage", " the")


def test_the_beginning_of_an_utterance_word_is_not_boosted_for_another(subwords):
    index = index_of(laptop=["macbook"])
    assert " Mac" in lifts(index, subwords, "laptop")
    assert " Mac" not in lifts(index, subwords, "Macbeth had a laptop")


def play(enhancer, tokenizer, script):
    """Greedy decoding by a model whose scores at each step are written down: {token text: logit}."""
    ids = torch.tensor([tokenizer.encode("the")])
    written = []
    for logits in script:
        scores = torch.full((1, len(tokenizer)), -3.0)
        for text, logit in logits.items():
            scores[0, token_of(tokenizer, text)] = logit
        token = enhancer(ids, scores).argmax(-1, keepdim=True)
        ids = torch.cat([ids, token], dim=1)
        written.append(text_of(tokenizer, token.item()))
    return "".join(written)


def test_a_word_that_the_boost_began_is_finished_and_goes_no_further():
    tokenizer = tiny.sentencepiece_tokenizer()
    enhancer = EntityEnhancer(index_of(laptop=["zorblax"]), tokenizer, ["laptop"])
    astray = {"beth": 9.0, ".": 5.0}  # the model is sure of another word at each step
    assert play(enhancer, tokenizer, [{" cat": 1.0, " Zor": 0.5}, astray, astray, astray]) == " Zorblax."
    plural = [{" cat": 1.0, " Zor": 0.5}, astray, astray, {"s": 9.0}]
    assert play(enhancer, tokenizer, plural) == " Zorblaxs"


def test_a_word_that_the_model_began_is_the_models_to_finish(subwords):
    enhancer = EntityEnhancer(index_of(laptop=["macbook"]), subwords, ["laptop"])
    assert play(enhancer, subwords, [{" Mac": 1.0, " cat": 0.5}, {"beth": 9.0}]) == " Macbeth"
    assert play(enhancer, subwords, [{" Mac": 0.5, " cat": 1.0}, {"beth": 9.0}]).lower() == " macbook"


def test_a_likely_beginning_of_a_word_that_the_model_is_sure_of_is_the_models_to_finish(subwords):
    enhancer = EntityEnhancer(index_of(laptop=["macbook"]), subwords, ["laptop"])
    rivals = {" cat": 6.0, " dog": 6.0, " milk": 6.0, " Mac": 5.8}
    assert play(enhancer, subwords, [rivals, {"beth": 9.0}]) == " Macbeth"
    assert play(enhancer, subwords, [rivals, {"beth": 1.0}]).lower() == " macbook"


def test_finishing_a_word_yields_to_a_ban(subwords):
    enhancer = EntityEnhancer(index_of(laptop=["macbook"]), subwords, ["laptop"])
    banned = {"beth": 9.0, "book": -math.inf, "Book": -math.inf}
    assert play(enhancer, subwords, [{" Mac": 0.5, " cat": 1.0}, banned]) == " Macbeth"


@pytest.mark.parametrize("word", ["子猫", "鰹節"], ids=["whole characters", "bytes"])
def test_japanese_words_are_written_out(subwords, word):
    enhancer = EntityEnhancer(index_of(ペット=[word]), subwords, ["ペットです"], alpha=20)
    ids = torch.tensor([subwords.encode("the")])
    for _ in range(6):
        ids = torch.cat([ids, enhancer(ids, flat(subwords)).argmax(-1, keepdim=True)], dim=1)
    assert subwords.decode(ids[0]).startswith(f"the{word}")


@pytest.mark.parametrize("said", [" computer", " Computer", " COMPUTER"])
def test_a_said_word_is_not_boosted_again_in_any_case(index, subwords, said):
    after = lifts(index, subwords, "laptop", f"{said} and,")
    assert " screen" in after
    assert not [text for text in after if "computer" in text.lower()]


def test_a_said_word_of_several_tokens_is_not_boosted_again(index, subwords):
    assert not {" mac", " Mac", "book"} & set(lifts(index, subwords, "laptop", " MacBook or mac"))


def test_what_the_model_is_sure_of_stays(words):
    index = index_of(guitar=["song"])
    assert lifts(index, words, "guitar", scores=flat(words, music=8.0, song=5.0), alpha=100) == {}


@pytest.mark.parametrize("top", ["billion", "not", "</s>"])
def test_a_number_negation_or_ending_stays_even_where_the_model_is_unsure(words, top):
    index = index_of(guitar=["song"])
    assert lifts(index, words, "guitar", scores=flat(words, **{top: 0.5}), alpha=100) == {}


def test_a_name_or_a_word_of_the_utterance_is_not_swapped_for_a_relative(words):
    index = index_of(guitar=["song"])
    assert lifts(index, words, "guitar", "a", flat(words, Computer=1.0)) == {}
    assert lifts(index, words, "guitar", "a", flat(words, guitar=1.0)) == {}
    assert "song" in lifts(index, words, "guitar", "a .", flat(words, Computer=1.0))  # a sentence's capital is no name


def test_numbers_are_never_boosted(words):
    index = RelatednessIndex.from_graph(nx.Graph([("money", "million"), ("money", "note")]))
    assert set(lifts(index, words, "money")) == {"note"}


def test_tokens_added_later_are_boosted():
    tokenizer, index = tiny.word_tokenizer(), index_of(dog=["kennel"])
    assert lifts(index, tokenizer, "dog") == {}
    tokenizer.add_tokens(["kennel"])
    assert set(lifts(index, tokenizer, "dog")) == {"kennel"}


def test_the_paper_form_reads_raw_pmi_from_any_corpus_and_refuses_other_indexes(words, index, default_index):
    pairs, model = [("dog", "bone"), ("cat", "milk")], tiny.model_for(words)  # too rare for the default's scores
    scores = flat(words, bone=4.0)
    found = lifts(RelatednessIndex.from_corpus(pairs), words, "dog", scores=scores, form="paper", model=model)
    assert found == pytest.approx({"bone": 0.1 * 1 * 4.0})
    for other in (index, default_index):
        with pytest.raises(InputError, match="needs PMI from a corpus"):
            EntityEnhancer(other, words, ["dog"], form="paper", model=model)
