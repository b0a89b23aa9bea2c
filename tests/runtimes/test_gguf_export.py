"""`export gguf`, read back by the `gguf` package. test_llama_cpp.py and test_ollama.py run its files."""

import gguf
import numpy as np
import pytest
import tiny

from hf_relatedness import add_words


@pytest.fixture
def run(run_beside_a_model):
    model = tiny.model_for(tiny.bpe_tokenizer())
    tokenizer, _ = add_words(model, tiny.bpe_tokenizer(), ["a zorblax"] * 9)
    tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}</s>{% endfor %}bot:"
    model.save_pretrained("styled")
    tokenizer.save_pretrained("styled")
    run_beside_a_model.model, run_beside_a_model.tokenizer = model, tokenizer
    return run_beside_a_model


def test_the_file_has_the_weights_the_added_words_and_the_system_prompt(run, tmp_path):
    assert run("export gguf --model styled --quantize f32 --system Ahoy --output out")[0] == 0
    reader = gguf.GGUFReader(tmp_path / "out/styled-F32.gguf")
    weights = {tensor.name: tensor.data for tensor in reader.tensors}
    assert len(weights) == len(list(run.model.parameters()))
    assert np.array_equal(weights["output.weight"], run.model.lm_head.weight.detach().cpu())
    (token,) = run.tokenizer.encode(" zorblax")
    assert reader.fields["tokenizer.ggml.tokens"].contents(token) == "Ġzorblax"
    assert reader.fields["hf_relatedness.system_prompt"].contents() == "Ahoy"
    assert str(tmp_path).encode() not in (tmp_path / "out/styled-F32.gguf").read_bytes()
    lines = (tmp_path / "out/Modelfile").read_text().splitlines()
    assert (lines[1], lines[3]) == ("FROM ./styled-F32.gguf", 'SYSTEM """Ahoy"""')


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model model --output out", "byte-level BPE"),
        ("--model styled --quantize q9 --output out", "quantize must be one of f32"),
        ("--model styled --never dog --output out", "holds no steering"),
        ("--model styled --output index", "holds an index"),
        ("--model styled --output styled --overwrite", "holds another model"),
        ("--model styled", "give a folder"),
    ],
)
def test_what_cannot_be_done_is_refused_and_writes_nothing(run, tmp_path, flags, cause):
    before = sorted(tmp_path.rglob("*"))
    status, _, errors = run(f"export gguf {flags}")
    assert (status, cause in errors, sorted(tmp_path.rglob("*"))) == (1, True, before)


def test_an_earlier_export_is_replaced_only_on_request(run):
    command = "export gguf --model styled --output out"
    assert [run(command + more)[0] for more in ("", "", " --overwrite")] == [0, 1, 0]
