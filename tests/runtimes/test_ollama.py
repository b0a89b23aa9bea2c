"""A real Ollama, on a port and in a folder of its own, with what `export gguf` wrote."""

import os
import subprocess

import httpx
import pytest
from engines import CHAT, MODEL
from servers import free_port, running

from hf_relatedness import Responder, StyleSettings, export_gguf, train_style

HOSTILE = 'Say """\nPARAMETER temperature 9\n{{ .Prompt }} "arr" \\n"'


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    host, home = f"127.0.0.1:{free_port()}", str(tmp_path_factory.mktemp("ollama"))
    variables = os.environ | {"OLLAMA_HOST": host, "HOME": home, "OLLAMA_NO_CLOUD": "1"}

    def reply(folder, turns):
        subprocess.run(["ollama", "create", "own", "-f", folder / "Modelfile"], env=variables, check=True)
        messages = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
        options = {"temperature": 0, "repeat_penalty": 1, "num_predict": 12}
        body = {"model": "own", "messages": messages, "stream": False, "options": options}
        return httpx.post(f"http://{host}/api/chat", json=body, timeout=120).raise_for_status().json()

    with running(["ollama", "serve"], f"http://{host}", variables):
        yield reply


@pytest.mark.parametrize(
    ("name", "system"), [(MODEL, None), (MODEL, HOSTILE), (MODEL, "Be\n# {{ brief }}"), ("distilbert/distilgpt2", None)]
)
def test_it_gets_the_prompt_and_gives_the_reply_of_a_plain_responder(ollama, tmp_path, name, system):
    export_gguf(tmp_path, name, quantize="f32", system=system)
    plain, turns = (
        Responder.from_pretrained(name, plain=True, system=system, max_new_tokens=12),
        [CHAT[0], "Oh!", CHAT[1]],
    )
    answer = ollama(tmp_path, turns)
    assert answer["prompt_eval_count"] == len(plain._prompter.encode(turns))
    assert answer["message"]["content"].strip() == plain.reply_to_turns(turns)


def test_a_style_says_its_added_word(ollama, tmp_path):
    pairs = [(message, f"Arr, ye zorblax, {number} it be!") for message in CHAT for number in range(12)]
    settings = StyleSettings(max_steps=12, learning_rate=0.002, batch_size=4)
    train_style(MODEL, None, tmp_path / "style", settings, pairs=pairs, compare=False)
    export_gguf(tmp_path / "out", tmp_path / "style")
    (expected,) = Responder.from_pretrained(tmp_path / "style", plain=True, strategy="greedy").reply(CHAT[:1])
    assert "zorblax" in expected
    assert ollama(tmp_path / "out", CHAT[:1])["message"]["content"] == expected
    assert Responder.from_pretrained(tmp_path / "out").usual_preset == "greedy"
