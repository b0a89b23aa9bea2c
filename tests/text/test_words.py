from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_relatedness.text import lexicon, words
from hf_relatedness.text.sentences import Sentences, numbering
from hf_relatedness.text.words import fold_term, phrases, split


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("My dog's bone isn’t HERE!", "en", ["my", "dog", "bone", "isn't", "here"]),
        ("Ｌａｐｔｏｐ cafe\u0301 007 NA", "en", ["laptop", "café", "007", "na"]),
        ("😀 ... _", "en", []),
        ("猫がｻｶﾅを食べた。", "ja", ["猫", "が", "サカナ", "を", "食べ", "た"]),
        ("猫\0犬", "ja", ["猫", "犬"]),
    ],
)
def test_split(text, language, expected):
    assert split(text, language) == expected


def test_terms_are_written_as_in_running_text():
    assert fold_term(" Ice_Cream ", "en") == "ice cream"
    assert fold_term("フィールド_テスト", "ja") == "フィールドテスト"
    assert fold_term("MacBook Pro", "ja") == "macbook pro"


def test_phrases_keep_what_lies_between_words():
    assert set(phrases("No  Wi-Fi", "en")) == {"no", "wi", "fi", "no wi", "wi-fi", "no wi-fi"}
    assert "冷蔵庫" in set(phrases("冷蔵庫を買った", "ja"))


@given(st.text(), st.sampled_from(["en", "ja"]))
def test_every_word_of_any_text_is_among_its_phrases(text, language):
    assert set(split(text, language)) <= set(phrases(text, language))


def test_content_words():
    assert all(map(lexicon.is_content, ["laptop", "café", "猫", "りんご", "ラーメン"]))
    assert not any(map(lexicon.is_content, ["the", "i'm", "never", "million", "42", "x", "", ",", "です", "を", "三"]))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("My laptop died again.", "en"),
        ("昨日iPhoneを買いました", "ja"),
        ("I wrote 猫 on the board", "en"),
        ("Мой ноутбук сломался", "other"),
        ("Mon ordinateur est encore tombé en panne", "other"),
        ("Benicio del Toro", None),
        ("OK", None),
        ("😀", None),
    ],
)
def test_detect_language(text, language):
    assert lexicon.detect_language(text) == language


@given(st.lists(st.text("ab's’ \t\n\u00a0\u0301´Σ_-.Ａ")))
def test_many_texts_split_as_each_does_alone(texts):
    sentences = Sentences.split(texts, "en", numbers := numbering())
    assert [[list(numbers)[word] for word in own] for own in sentences.lists()] == [split(text, "en") for text in texts]


def test_another_threads_japanese_does_not_disturb_a_text_that_is_being_read():
    nodes = words._japanese_tagger()("猫が好きです")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(split, "走って食べた", "ja").result() == ["走っ", "て", "食べ", "た"]
    assert [node.feature[0] for node in nodes] == ["名詞", "助詞", "形状詞", "助動詞"]
