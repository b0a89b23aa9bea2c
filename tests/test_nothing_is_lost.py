"""Stops, full disks and damaged folders."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import LlamaForCausalLM, PreTrainedModel

from hf_relatedness import InputError, RelatednessIndex, Responder, Settings
from hf_relatedness.base.errors import LONGEST_TEXT
from hf_relatedness.base.outputs import claimed, resumable_lines
from hf_relatedness.models.loading import load_generator
from hf_relatedness.text import lexicon

REPLY = "reply --model model --index index --max-new-tokens 3 --batch-size 1 --input in.txt --output out.jsonl"


@pytest.fixture
def run(run_beside_a_model, tmp_path):
    (tmp_path / "in.txt").write_text("".join(f"my {word}\n" for word in tiny.WORDS[:20]))
    return run_beside_a_model


def fail_at_call(monkeypatch, owner, name, number, error):
    calls, real = iter(range(1, 1_000)), getattr(owner, name)

    def failing(*args, **kwargs):
        if next(calls) == number:
            raise error
        return real(*args, **kwargs)

    monkeypatch.setattr(owner, name, failing)


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(28, "No space left on device"), MemoryError])
def test_a_stopped_reply_keeps_the_old_output_and_resumes_with_every_row_once(run, tmp_path, monkeypatch, error):
    run(REPLY.replace("out.jsonl", "whole.jsonl"))
    (tmp_path / "out.jsonl").write_text(old := '{"utterance": "old", "reply": "old"}\n')
    fail_at_call(monkeypatch, Responder, "reply", 2, error)
    assert run(REPLY)[0] != 0
    assert (tmp_path / "out.jsonl").read_text() == old
    (draft,) = tmp_path.glob(".out.jsonl*")
    draft.write_text(draft.read_text() + '{"utterance": "cut sho')
    assert "Resuming after 4" in run(REPLY)[2]
    assert (tmp_path / "out.jsonl").read_text() == (tmp_path / "whole.jsonl").read_text()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("change", ["flags", "input", "model"])
def test_a_stopped_reply_is_not_mixed_with_another(run, tmp_path, monkeypatch, words, change):
    fail_at_call(monkeypatch, Responder, "reply", 2, KeyboardInterrupt)
    run(REPLY)
    if change == "input":
        (tmp_path / "in.txt").write_text("the dog\n" * 20)
    if change == "model":
        tiny.model_for(words, seed=1).save_pretrained("model")
    status, _, errors = run(REPLY + " --plain" * (change == "flags"))
    assert (status, "Resuming" in errors, list(tmp_path.glob(".*"))) == (0, False, [])


def test_two_runs_cannot_write_one_output(run, tmp_path):
    with resumable_lines(tmp_path / "out.jsonl", "job"):
        assert "another run is writing" in run(REPLY)[2]


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("train --corpus in.txt", "out"),
        ("style --model model --corpus in.txt", "out"),
        ("index --corpus in.txt", "out"),
        ("tune --model model --input in.txt", "out/settings.json"),
        ("export steering", "out"),
        ("reply dog --model model", "out"),
    ],
)
def test_a_second_run_into_one_output_is_refused(run, tmp_path, command, target):
    before = set(tmp_path.iterdir())
    with claimed(tmp_path / target):
        assert "another run is writing" in run(f"{command} --output out")[2]
    assert set(tmp_path.iterdir()) == before


def test_a_killed_index_leaves_no_worker_and_no_lock(tmp_path):
    code = """
import pathlib, time
from hf_relatedness.index.counts import _in_processes
from hf_relatedness.base.outputs import claimed

with claimed(pathlib.Path("out")):
    for _ in _in_processes([([("dog", "bark")], 0, "en")] * 3, 2):
        print("counting", flush=True)
        time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline()
        workers = psutil.Process(parent.pid).children()
        parent.kill()
        try:
            parent.communicate(timeout=10)  # the pipe ends when the last worker does
        except subprocess.TimeoutExpired:
            for worker in workers:
                worker.kill()
            raise
    psutil.wait_procs(workers, timeout=0.2)
    with claimed(tmp_path / "out"):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("own", ["my notes", '{"utterance": "a", "reply": "b", "rating": 5}\n', "[1]\n"])
def test_reply_replaces_another_file_only_when_asked(run, tmp_path, own):
    command = "reply dog --model model --plain --max-new-tokens 1 --output out.jsonl"
    (tmp_path / "out.jsonl").write_text(own)
    assert "use --overwrite" in run(command)[2]
    assert (tmp_path / "out.jsonl").read_text() == own
    assert run(f"{command} --overwrite")[0] == run(command)[0] == 0


@pytest.mark.parametrize("command", ["reply", "tune"])
def test_an_input_is_never_replaced(run, tmp_path, monkeypatch, command):
    (tmp_path / "talks").mkdir()
    Path("in.txt").rename("talks/in.txt")
    os.link("talks/in.txt", "hard.json")
    Path("soft.json").symlink_to("talks/in.txt")
    command += " --model model --overwrite"
    with Path("talks/in.txt").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        for source in ("-", "talks", "talks/in.txt"):
            for output in ("hard.json", "soft.json"):
                assert "the input" in run(f"{command} --input {source} --output {output}")[2]
    assert "a file of the model" in run(f"{command} --input talks --output model/config.json")[2]


def test_no_other_output_replaces_a_file_of_the_users(run, tmp_path, index):
    (tmp_path / "own").mkdir()
    for name in ("notes.json", "loss.png", "index.safetensors"):
        (tmp_path / "own" / name).write_text("mine")
    with pytest.raises(InputError, match="holds no settings"):
        Settings().save("own/notes.json")
    with pytest.raises(InputError, match="not an index's"):
        index.save_pretrained("own")
    assert "loss.png exists" in run("train --corpus in.txt --output own")[2]


def test_a_stop_between_an_indexs_two_files_leaves_a_whole_index(tmp_path, monkeypatch, index):
    index.save_pretrained(tmp_path)
    new = RelatednessIndex.from_corpus([("dog", "bark"), ("cat", "mew")], form="paper")
    fail_at_call(monkeypatch, Path, "replace", 2, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        new.save_pretrained(tmp_path, overwrite=True)
    assert RelatednessIndex.from_pretrained(tmp_path).related("dog") == new.related("dog") != []


def test_one_changed_bit_of_an_index_is_noticed(tmp_path):
    RelatednessIndex.from_corpus([("dog", "bark"), ("cat", "mew")]).save_pretrained(tmp_path)
    file = tmp_path / "index.safetensors"
    file.write_bytes(file.read_bytes().replace(b"bark", b"bask"))
    with pytest.raises(InputError, match="not as it was saved"):
        RelatednessIndex.from_pretrained(tmp_path)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def drop_a_weight(path):
    save_file(dict(list(load_file(path).items())[:-1]), path, {"format": "pt"})


def to_pickle(path):
    torch.save(load_file(path), path.with_name("pytorch_model.bin"))
    path.unlink()


DAMAGES = [
    ("model.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-9]), "cannot load model"),
    ("model.safetensors", drop_a_weight, "weights lack"),
    ("model.safetensors", to_pickle, "model.safetensors"),
    ("tokenizer.json", lambda path: path.write_bytes(path.read_bytes()[:-9]), "tokenizer of .* cannot be read"),
    (
        "tokenizer.json",
        lambda path: tiny.trained_tokenizer(map(str, range(900))).save_pretrained(path.parent),
        "beyond",
    ),
    ("generation_config.json", lambda path: edit_json(path, decoder_start_token_id=10**6), "beyond"),
    ("config.json", lambda path: path.write_text("{"), "cannot load model"),
    ("config.json", lambda path: edit_json(path, hidden_size=7), "cannot load model"),
    ("config.json", lambda path: edit_json(path, hidden_size="many"), "cannot load model"),
    ("config.json", lambda path: edit_json(path, format_version=2), "newer format"),
    ("config.json", lambda path: edit_json(path, model_type="x", auto_map={"AutoConfig": "x.X"}), "custom code"),
]


@pytest.mark.parametrize(("name", "damage", "cause"), DAMAGES)
def test_a_damaged_model_is_refused(tmp_path, name, damage, cause):
    folder = shutil.copytree(tiny.STORED / "seq2seq-1", tmp_path / "model")
    damage(folder / name)
    with pytest.raises(InputError, match=cause):
        Responder.from_pretrained(folder, plain=True)


def test_texts_over_the_limits_are_refused(words, index):
    with pytest.raises(InputError, match="at most 1,000,000 characters"):
        Responder(tiny.model_for(words), words, index).reply(["a" * (LONGEST_TEXT + 1)])
    many = " ".join(f"w{number}" for number in range(4_000))
    with pytest.raises(InputError, match="pair 2 has too many words"):
        RelatednessIndex.from_corpus([("a", "b"), (many, many)], language="en")


@pytest.mark.filterwarnings("ignore")
@given(text=st.text(st.characters(codec="utf-8"), max_size=20))
def test_any_utterance_gets_finite_scores_and_a_reply(subwords, index, text):
    utterance = f"dog {text}"
    responder = Responder(tiny.model_for(subwords), subwords, index, strategy="varied-antilm", max_new_tokens=3)
    processors = responder.processors([utterance])
    ids = torch.tensor([responder._prompter.encode([utterance])], device=tiny.DEVICE)
    assert processors(ids, torch.randn(1, len(subwords), device=tiny.DEVICE)).isfinite().all()
    assert list(map(type, responder.reply([text, utterance]))) == [str, str]


def test_a_graph_is_read_and_explained_with_no_network(tmp_path, monkeypatch):
    (tmp_path / "graph.csv").write_text("/a/[x]\t/r/IsA\t/c/en/dog/n\t/c/en/pet\t{}\n")
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("it went to the network"))
    assert RelatednessIndex.from_graph(tmp_path / "graph.csv").explain("my dog", "pet").path == (("dog", "IsA", "pet"),)


def test_two_first_runs_at_once_leave_one_whole_cached_index(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: tmp_path)
    listed = lexicon.commonest_content_words("en", 150)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: RelatednessIndex.from_encoder(words=listed), range(2))
    (cached,) = (path for path in tmp_path.iterdir() if path.is_dir())
    assert RelatednessIndex.from_pretrained(cached).related("kids") == first.related("kids") == second.related("kids")
    assert first.related("kids")


def test_two_loads_at_once_leave_transformers_able_to_tie_weights(words, tmp_path, monkeypatch):
    tiny.model_for(words).save_pretrained(tmp_path)
    words.save_pretrained(tmp_path)
    monkeypatch.setattr(PreTrainedModel, "tie_weights", PreTrainedModel.tie_weights)  # a failure must not spread
    first_began, second_began, post_init = threading.Event(), threading.Event(), LlamaForCausalLM.post_init

    def overlapping(model):
        """Unless they take turns, the second begins during the first and ends after it."""
        if first_began.is_set():
            second_began.set()
            first.result()
        else:
            first_began.set()
            second_began.wait(1)
        post_init(model)

    monkeypatch.setattr(LlamaForCausalLM, "post_init", overlapping)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(load_generator, tmp_path)
        assert first_began.wait(60)
        load_generator(tmp_path)
    t5 = tiny.model_for(words, "t5")
    assert t5.encoder.embed_tokens.weight is t5.shared.weight
