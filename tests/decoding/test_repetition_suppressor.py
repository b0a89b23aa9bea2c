import math

import pytest
import tiny
import torch

from hf_relatedness import RepetitionSuppressor


def changes(tokenizer, reply, scores=None, prompt="cat cat", **settings):
    start = tokenizer.encode(prompt)
    scores = torch.zeros(1, len(tokenizer)) if scores is None else scores
    ids = torch.tensor([start + tokenizer.encode(reply)])
    change = (RepetitionSuppressor(tokenizer, prompt_length=len(start), **settings)(ids, scores) - scores)[0]
    tokens = change.nonzero()[:, 0].tolist()
    return {tokenizer.convert_ids_to_tokens(token).replace("Ġ", "▁"): change[token].item() for token in tokens}


def test_the_paper_form_divides_logits_by_hand(words):
    scores = torch.full((1, len(words)), 6.0)
    scores[0, words.vocab["the"]] = -6.0
    found = changes(words, "dog the dog", scores, form="paper", model=tiny.model_for(words))
    assert found == pytest.approx({"dog": 6 / 3 - 6, "the": -6 / 2 + 6})


def test_the_default_form_divides_the_probability_of_content_words_in_the_reply(words):
    found = changes(words, "dog the dog , Computer million", strength=2)
    assert found == pytest.approx({"dog": -math.log(9), "computer": -math.log(4), "Computer": -math.log(4)})


def test_marks_count_only_when_they_stutter(words):
    assert changes(words, ", a , the ,") == {}
    assert changes(words, ", a , , ,", strength=2) == pytest.approx({",": -math.log(9)})


def test_other_words_count_from_their_second_repeat_with_no_content_between(words):
    assert changes(words, "not not", strength=2) == changes(words, "not , not .", strength=2)
    assert changes(words, "not not", strength=2) == pytest.approx({"not": -math.log(4)})
    assert changes(words, "i is i is i", strength=2) == pytest.approx({"i": -math.log(9), "is": -math.log(4)})
    assert changes(words, "the dog and the cat and the").keys() == {"dog", "cat"}


def test_the_digits_of_a_number_may_repeat(subwords):
    assert changes(subwords, "10000 0 0") == {}


def test_words_are_counted_however_they_were_split(subwords):
    found = changes(subwords, " COMPUTER computer note", strength=1)
    assert found["▁computer"] == found["▁Computer"] == pytest.approx(-math.log(3))
    assert "computer" not in found  # after " note", it would be part of another word


def test_one_repeat_that_the_model_is_sure_of_is_free(words):
    scores = torch.zeros(1, len(words))
    scores[0, words.vocab["dog"]] = 9.0
    assert changes(words, "dog", scores) == {}
    assert changes(words, "dog dog", scores, strength=2) == pytest.approx({"dog": -math.log(4)})
