import os
from pathlib import Path

import pytest
import tiny
from hypothesis import settings

from hf_relatedness import RelatednessIndex
from hf_relatedness.cli import main
from hf_relatedness.models.loading import load_generator

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The real corpora and graphs; docs/benchmarks.md says where they come from."""
    if "HF_RELATEDNESS_DATA" not in os.environ:
        pytest.skip("HF_RELATEDNESS_DATA is not set")
    return Path(os.environ["HF_RELATEDNESS_DATA"])


@pytest.fixture(scope="session")
def default_index():
    return RelatednessIndex.from_encoder()


@pytest.fixture(scope="session")
def smol():
    return load_generator("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")


@pytest.fixture(scope="session")
def words():
    return tiny.word_tokenizer()


@pytest.fixture(scope="session", params=["bpe", "sentencepiece"])
def subwords(request):
    return tiny.TOKENIZERS[request.param]()


@pytest.fixture(scope="session", params=tiny.ARCHITECTURES)
def model(request, words):
    return tiny.model_for(words, request.param)


@pytest.fixture(scope="session")
def index():
    return tiny.pets_and_gadgets()


@pytest.fixture
def run_beside_a_model(tmp_path, monkeypatch, capsys, words, index):
    """Runs a command in a folder with a `model` and an `index`, and returns (status, output, errors)."""
    monkeypatch.chdir(tmp_path)
    tiny.model_for(words).save_pretrained("model")
    words.save_pretrained("model")
    index.save_pretrained("index")

    def run(command):
        capsys.readouterr()
        return main(command.split()), *capsys.readouterr()

    return run
