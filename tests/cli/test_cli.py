import io
import json
import subprocess
import sys

import pytest
from runs import in_two_processes
from tiny import WORDS

from hf_relatedness import RelatednessIndex, Responder


@pytest.fixture
def run(run_beside_a_model, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "in.jsonl").write_text(
        '{"utterance": "my dog", "response": "007"}\n{"utterance": "猫 \\u009b laptop"}\n'
    )
    (tmp_path / "bad.jsonl").write_text('{"utterance": "my dog"}\n' * 300 + "oops\n")
    (tmp_path / "blank.txt").write_text("\n")
    return run_beside_a_model


TINY = "--model model --index index --max-new-tokens 8"


@pytest.mark.parametrize("plain", [False, True])
def test_reply_writes_what_python_gives(run, tmp_path, plain):
    summary = "Read 2 lines from in.jsonl (JSON of pairs; JSON of lines).\n"
    assert run(f"reply {TINY} --input in.jsonl --output out/replies.jsonl" + " --plain" * plain) == (0, "", summary)
    text = (tmp_path / "out/replies.jsonl").read_text()
    utterances = ["my dog", "猫 \x9b laptop"]
    replies = Responder.from_pretrained("model", "index", plain=plain, max_new_tokens=8).reply(utterances)
    assert [json.loads(line) for line in text.splitlines()] == [
        {"utterance": utterances[0], "reply": replies[0], "response": "007"},
        {"utterance": utterances[1], "reply": replies[1]},
    ]
    assert "猫" in text
    assert "\x9b" not in text


def test_reply_explains_and_takes_a_seed(run):
    command = f"reply dog {TINY} --strategy sampling --alpha 20 --explain --seed "
    assert run(command + "1") == run(command + "1") != run(command + "2")
    record = json.loads(run(command + "1")[1])
    assert record["boosted"]
    assert all(why["word"] in record["reply"] and why["source"] == "dog" for why in record["boosted"])


def test_reply_reads_a_pipe(run):
    command = [sys.executable, "-c", "import sys, hf_relatedness.cli as cli; sys.exit(cli.main())", "reply"]
    done = subprocess.run(
        [*command, *TINY.split()], input="my dog\nguitar\n", capture_output=True, text=True, check=True
    )
    assert [json.loads(line)["utterance"] for line in done.stdout.splitlines()] == ["my dog", "guitar"]
    assert done.stderr == ""


def test_chat_remembers_explains_and_resets(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("dog\ndog\n/reset\n/explain\ndog\n\x1b[2J\n/quit\nunread\n"))
    status, output, _ = run(f"chat {TINY} --alpha 20")
    replies = [line for line in output.splitlines() if line.startswith("bot> ")]
    assert (status, len(replies)) == (0, 4)
    assert replies[0] == replies[2] != replies[1]
    assert "dog -RelatedTo->" in output
    assert "\x1b" not in output


def test_index_builds_what_python_builds(run, tmp_path):
    (tmp_path / "pairs.csv").write_text("utterance,response\ndog,bone milk\ncat,fish\n")
    (tmp_path / "graph.tsv").write_text("dog\tDesires\tbone\n")
    status, _, errors = run("index --corpus pairs.csv --graph graph.tsv --form paper --output new")
    assert (status, errors.splitlines()[1]) == (0, "Saved an index of 5 words (en) from 2 pairs and 1 edges to new")
    assert RelatednessIndex.from_pretrained("new").related("dog") == [("bone", 1.0)]


def test_index_with_no_data_saves_the_default_one(run, default_index):
    assert run("index --output new")[0] == 0
    assert RelatednessIndex.from_pretrained("new").related("laptop") == default_index.related("laptop")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"reply {TINY} --input missing.jsonl", "no such file: missing.jsonl"),
        (f"reply {TINY} --input bad.jsonl --output out", "line 301"),
        (f"reply {TINY} --input blank.txt", "no utterances"),
        (f"reply {TINY} --input empty", "no dialogue files"),
        (f"reply {TINY} --input in.jsonl --output ./in.jsonl", "is the input"),
        (f"reply {TINY} hi --output in.jsonl/out", "in.jsonl"),
        (f"reply {TINY} hi --alpha -1", "alpha must be"),
        (f"reply {TINY} hi --strategy best", "strategy must be one of"),
        (f"reply {TINY} hi --device abacus", "cannot use device"),
        (f"reply {TINY} hi --device meta", "cannot use device"),
        (f"reply {TINY} caf\udce9", "must be UTF-8"),
        (f"reply {TINY} hi --batch-size 0", "--batch-size"),
        ("reply hi --plain --model ./no/such/model --output out", "cannot load model './no/such/model'"),
        ("reply hi --plain --model empty", "no config.json"),
        ("reply hi --plain --model index", "cannot load model 'index'"),
        ("reply hi --plain --model sentence-transformers/all-MiniLM-L6-v2", "cannot write text"),
        ("reply hi --model model --index model", "model is not an index"),
        ("chat --model model --index nowhere", "no such index folder: nowhere"),
        ("train --corpus empty --output empty/out", "inside the input folder"),
        ("index --corpus missing.csv --output out", "no such file"),
        ("index --corpus in.jsonl --output out --column response", "takes a role and a name"),
        ("style --corpus in.jsonl --output out --speaker Ann", "names no speakers"),
        ("style --output out", "give --corpus, --card or --describe"),
        ("style --describe shy --output out --speaker Ann", "give --name"),
        ("index --corpus in.jsonl --output index", "--overwrite"),
        ("index --corpus in.jsonl --encoder e --output out", "one or the other"),
        ("index", "--output"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(run, tmp_path, command, cause):
    before = set(tmp_path.iterdir())
    status, output, errors = run(command)
    assert status != 0
    assert output == ""
    assert errors.startswith("error: ")
    assert errors.count("\n") == 1
    assert cause in errors
    assert set(tmp_path.iterdir()) == before


def test_help_and_corpus_indexes_do_not_import_torch():
    code = "import sys, hf_relatedness.cli, hf_relatedness.index.pairs; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_two_processes_write_one_file_in_order(run, tmp_path):
    (tmp_path / "many.txt").write_text("".join(f"my {a} is a {b}\n" for a in WORDS[11:18] for b in WORDS[15:20]))
    command = f"reply {TINY} --input many.txt --batch-size 1 --device cpu --output"
    in_two_processes(*command.split(), "shared.jsonl")
    assert run(f"{command} alone.jsonl")[0] == 0
    assert (tmp_path / "shared.jsonl").read_text() == (tmp_path / "alone.jsonl").read_text()
