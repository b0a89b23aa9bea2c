import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from hf_relatedness import InputError, WordTokenizer
from hf_relatedness.text.words import split

ENGLISH = [
    "Well, I think the NFL's \"best\" team (so far) is well-known - isn't it?",
    "It costs $3.50, or 20% of an iPhone... really! Then we left.",
]
JAPANESE = ["昨日、猫が魚を食べました。YouTubeですか…？", "私は iPhone Pro を買った！"]


def round_trip(tokenizer, text):
    return tokenizer.decode(tokenizer(text).input_ids, skip_special_tokens=True)


def test_the_commonest_words_are_kept_in_order():
    tokenizer = WordTokenizer.train(["b a A c", "a B d"], size=2)
    assert tokenizer.get_vocab() == {"<pad>": 0, "<unk>": 1, "<s>": 2, "</s>": 3, "a": 4, "b": 5}
    assert tokenizer("B c a").input_ids == [5, 1, 4, 3]


@pytest.mark.parametrize("text", ENGLISH)
def test_english_comes_back_as_it_was_written(text, tmp_path):
    WordTokenizer.train(ENGLISH).save_pretrained(tmp_path)
    assert round_trip(AutoTokenizer.from_pretrained(tmp_path), text.upper()) == text


def test_spaces_around_punctuation_and_odd_forms_are_tidied():
    tokenizer = WordTokenizer.train(["Good morning , sir . Isn’t it ｆｉｎｅ ?"])
    assert round_trip(tokenizer, "good  morning,\nsir . isn't it fine ?") == "Good morning, sir. Isn't it fine?"


def test_japanese_is_split_by_fugashi_and_comes_back_without_spaces(tmp_path):
    WordTokenizer.train(JAPANESE, language="ja").save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    assert tokenizer.tokenize("猫が魚を食べた") == ["猫", "が", "魚", "を", "食べ", "た"]
    assert [round_trip(tokenizer, text) for text in JAPANESE] == [JAPANESE[0], "私はiPhone Proを買った！"]
    assert tokenizer.encode_in_bulk(JAPANESE) == tokenizer(JAPANESE).input_ids


def test_a_special_token_in_text_stays_text():
    tokenizer = WordTokenizer.train(["a </s> b <pad> c"])
    assert min(tokenizer("a </s> b <pad> c").input_ids[:-1]) > 3
    assert tokenizer.encode_in_bulk(["a </s> b"]) == tokenizer(["a </s> b"]).input_ids


@given(st.text("absé1 '’-.,_\n", max_size=30))
def test_its_words_are_those_of_the_index(text):
    tokens = WordTokenizer.train([text, "a"]).tokenize(text)
    assert [token for token in tokens if token[0].isalnum()] == split(text, "en")


def test_no_words_is_an_error():
    with pytest.raises(InputError, match="no words"):
        WordTokenizer.train(["", " "])
