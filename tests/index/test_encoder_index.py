import copy

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from hf_relatedness import InputError, LanguageWarning, RelatednessIndex
from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.models.sentence_encoder import SentenceEncoder
from hf_relatedness.text import lexicon

WORDS = lexicon.commonest_content_words("en", 300)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: tmp_path / "cache")
    return tmp_path / "cache"


def test_neighbours_come_best_first_without_the_word_itself(default_index):
    related = default_index.related("Laptop", limit=None)
    words, scores = zip(*related, strict=True)
    assert {"macbook", "dell", "lenovo"} <= set(words[:10])
    assert not {"laptop", "laptops", "the", "million"} & set(words)
    assert list(scores) == sorted(scores, reverse=True)


def test_a_copy_gives_the_same_words(default_index):
    assert copy.deepcopy(default_index).related("laptop") == default_index.related("laptop")


def test_the_whole_utterance_picks_the_sense(default_index):
    assert default_index.explain("Who won the Super Bowl?", "steelers")
    assert not default_index.explain("I had a bowl of soup", "steelers")


def test_an_explanation_names_the_nearest_utterance_word(default_index):
    assert default_index.explain("My dog chewed the guitar", "puppy").source == "dog"


@pytest.mark.parametrize("utterance", ["", "  ", "😀😀", "qzxvkj wqpfh", "Oh, is it?"])
def test_nothing_is_related_to_nothing(default_index, utterance):
    assert default_index.related(utterance) == []


def test_a_japanese_utterance_gets_no_english_noise(default_index):
    with pytest.warns(LanguageWarning):
        assert default_index.related("iPhoneが壊れました") == []


def test_embeddings_equal_a_plain_mean_of_token_states():
    name, texts = DEFAULT_ENCODERS["en"], ["dog", "My laptop died again.", "a b"]
    model, tokenizer = AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        means = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0) for text in texts]
    np.testing.assert_allclose(SentenceEncoder(name).embed(texts), [mean / mean.norm() for mean in means], atol=1e-4)


def test_it_is_built_once_with_progress_and_again_if_damaged(cache, capsys):
    built = RelatednessIndex.from_encoder(words=WORDS)
    assert "Building" in capsys.readouterr().err
    assert RelatednessIndex.from_encoder(words=WORDS).related("football") == built.related("football") != []
    assert "Building" not in capsys.readouterr().err
    next(cache.glob("*/index.safetensors")).write_bytes(b"cut")
    assert RelatednessIndex.from_encoder(words=WORDS).related("football") == built.related("football")


def test_a_changed_encoder_is_noticed(cache, tmp_path):
    index = RelatednessIndex.from_encoder(words=WORDS)
    index.vectors = -index.vectors
    index.save_pretrained(tmp_path / "index")
    with pytest.raises(InputError, match="has changed"):
        RelatednessIndex.from_pretrained(tmp_path / "index").related("football")


def test_japanese_words(cache):
    index = RelatednessIndex.from_encoder(language="ja", words=[*lexicon.commonest_content_words("ja", 300), "子猫"])
    assert index.related("うちの猫はかわいいです")[0][0] == "子猫"
