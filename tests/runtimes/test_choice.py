"""Which runtime a model gets. No engine is needed."""

import pytest

from hf_relatedness import InputError
from hf_relatedness.hub.gguf_files import locate_gguf, names_gguf
from hf_relatedness.replying.default_model import default_model
from hf_relatedness.runtimes import loading
from hf_relatedness.runtimes.vllm.settings import asks_for_steering, options_in


@pytest.mark.parametrize(
    ("model", "runtime"),
    [
        ("owner/model", "transformers"),
        ("model.gguf", "llama-cpp"),
        ("owner/model:Q4_K_M", "llama-cpp"),
        ("owner/model-GGUF", "llama-cpp"),
        (r"C:\models\mine", "transformers"),
    ],
)
def test_the_runtime_follows_from_the_model(model, runtime, monkeypatch):
    monkeypatch.setattr(loading, "find_spec", lambda _: True)
    assert loading.runtime_for(model, None) == runtime


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model a.gguf", 'the runtime llama-cpp needs the "llama-cpp" extra: pip install llama-cpp-python'),
        ("--model model --runtime vllm", 'the runtime vllm needs the "vllm" extra: pip install vllm'),
        ("--model a.gguf --runtime vllm", "a.gguf is a GGUF model, which runs on llama-cpp and not on vllm"),
    ],
)
def test_a_missing_or_wrong_engine_is_one_line(run_beside_a_model, monkeypatch, flags, cause):
    monkeypatch.setattr(loading, "find_spec", lambda _: None)
    status, _, errors = run_beside_a_model(f"reply dog {flags}")
    assert (status, errors.count("\n"), cause in errors) == (1, 1, True)


def test_a_models_folder_takes_a_quantisation(tmp_path):
    (tmp_path / "config.json").touch()
    assert (names_gguf(f"{tmp_path}:Q4_K_M"), names_gguf(str(tmp_path))) == (True, False)
    assert locate_gguf(f"{tmp_path}:Q4_K_M") is None


def test_a_folder_is_one_model_in_any_number_of_parts(tmp_path):
    for name in ("a-00001-of-00002.gguf", "a-00002-of-00002.gguf", "mmproj-a.gguf"):
        (tmp_path / name).touch()
    assert locate_gguf(str(tmp_path)).name == "a-00001-of-00002.gguf"
    (tmp_path / "b.gguf").touch()
    with pytest.raises(InputError, match="has 2 GGUF files"):
        locate_gguf(str(tmp_path))
    with pytest.raises(InputError, match="no such GGUF file"):
        locate_gguf("models/absent.gguf")


def test_a_vllm_request_asks_by_name():
    assert not any(map(asks_for_steering, [None, {}, {"other": 1}]))
    assert options_in({"relatedness": "light", "relatedness_never": "dog", "other": 1}) == {
        "alpha": 3,
        "topics": [],
        "never": ["dog"],
    }
    assert options_in({"relatedness": 2})["alpha"] == 2


@pytest.mark.parametrize(
    "arguments",
    [
        {"relatedness": "very"},
        {"relatedness": -1},
        {"relatedness": float("nan")},
        {"relatedness": 10**400},
        {"relatedness": ["normal"]},
        {"relatedness_never": [1]},
        {"relatedness_topics": ["a" * 3_000]},
        {"relatedness_index": "/a/path"},
        {"relatedness_plan": "{}"},
    ],
    ids=lambda arguments: str(arguments)[:40],
)
def test_a_bad_vllm_request_is_refused_before_the_engine_sees_it(arguments):
    with pytest.raises(InputError):
        options_in(arguments)


@pytest.mark.parametrize(
    ("has_engine", "given", "size"),
    [
        (True, (None, "cpu", False), "1.7B-Instruct:Q4_K_M"),
        (True, (None, "cpu", True), "360M-Instruct"),
        (True, ("transformers", "cpu", False), "360M-Instruct"),
        (True, (None, "cuda", False), "1.7B-Instruct"),
        (False, (None, "cpu", False), "360M-Instruct"),
    ],
)
def test_the_default_model_is_the_largest_that_is_quick_enough(has_engine, given, size, monkeypatch, capsys):
    monkeypatch.setattr(loading, "find_spec", lambda _: has_engine)
    assert default_model(*given) == f"HuggingFaceTB/SmolLM2-{size}"
    assert ("pip install llama-cpp-python" in capsys.readouterr().err) != has_engine
