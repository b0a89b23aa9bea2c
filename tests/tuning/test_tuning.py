import json
import shutil
from itertools import permutations
from pathlib import Path

import pytest
import tiny

from hf_relatedness import InputError, Limits, Responder, Settings, Strategy, grid

UTTERANCES = [" ".join(words) for words in permutations(["dog", "laptop", "guitar", "my", "the", "cat"], 3)]
TUNE = "tune --model model --index index --input in.txt --max-new-tokens 8 --relevance ent --judge model --count 60"
LOOSE = "--max-echo 100 --max-repeats 100 --max-surprisal 100 --max-length 1000"


@pytest.fixture
def run(run_beside_a_model):
    Path("in.txt").write_text("\n".join(UTTERANCES))
    return run_beside_a_model


def test_the_most_relevant_setting_is_saved_checked_and_loaded(run, tmp_path, monkeypatch):
    status, output, _ = run(f"{TUNE} {LOOSE} --alphas 0.5,9 --strategies greedy,top-k --vary top_k=2,3 --output tuned")
    record = json.loads(Path("tuned/trials.json").read_text())
    assert (status, len(record["trials"])) == (0, 1 + 2 * 3)
    assert record["best"] == max(record["trials"], key=lambda name: record["trials"][name]["ent"])
    assert record["best"].endswith("alpha 9")
    assert record["held-out"][record["best"]]["differences"]["ent"]["low"] > 0
    assert "the search did not see" in output
    assert Path("tuned/trade-off.png").read_bytes().startswith(b"\x89PNG")

    point = next(p for p in grid("default", [9], ["greedy", "top-k"], {"top_k": [2, 3]}) if str(p) == record["best"])
    expected = Responder.from_pretrained("model", "index", alpha=9, strategy=point.strategy).reply(["my dog"], seed=1)
    Path("moved").mkdir()
    for name in ("model", "index", "tuned"):
        shutil.move(name, "moved")
    assert Responder.from_pretrained(settings="moved/tuned").reply(["my dog"], seed=1) == expected
    Path("one.txt").write_text("my dog")
    assert [json.loads(run("reply --settings moved/tuned --input one.txt --seed 1")[1])["reply"]] == expected
    with Path("one.txt").open() as typed:
        monkeypatch.setattr("sys.stdin", typed)
        assert run("chat --settings moved/tuned/settings.json --seed 1 --max-new-tokens 64")[1].endswith(
            f"{expected[0]}\n"
        )


def test_a_setting_past_a_limit_is_not_chosen_and_nothing_is_overwritten(run):
    command = f"{TUNE} {LOOSE} --max-surprisal 0 --alphas 30 --output best.json"
    assert "switch steering off" in run(command)[1]
    trials = json.loads(Path("best.trials.json").read_text())["trials"]
    assert trials["greedy, alpha 30"]["past-limits"] == ["surprisal"]
    assert trials["greedy, alpha 30"]["ent"] > trials["plain"]["ent"]
    off, plain = Responder.from_pretrained(settings="best.json"), Responder.from_pretrained("model", plain=True)
    assert off.reply(UTTERANCES[:5]) == plain.reply(UTTERANCES[:5])
    assert "use --overwrite" in run(command)[2]


def test_limits_by_hand():
    plain = {"echo": 10, "repeats": 2, "surprisal": 2.0, "length": 20}
    assert Limits().broken_by({"echo": 10, "repeats": 5, "surprisal": 2.5, "length": 15}, plain) == []
    assert Limits().broken_by({"echo": 11, "repeats": 6, "surprisal": 2.7, "length": 14}, plain) == list(plain)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--alphas 1,x", "numbers between commas"),
        ("--alphas -1", "alpha must be"),
        ("--strategies best", "strategy must be one of"),
        ("--vary top_k=3", "no strategy among light-antilm, follow-up has a top_k"),
        ("--strategies top-p --vary top_p=2", "top_p cannot be 2"),
        ("--max-echo -1", "limit on echo"),
        ("--relevance pmi", "cannot tune for pmi: there is no index built from a corpus"),
        ("--output in.txt", "is a file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, flags, cause):
    status, output, errors = run(f"{TUNE} --output tuned {flags}")
    assert (status, output, len(errors.splitlines())) == (1, "", 1)
    assert cause in errors
    assert not Path("tuned").exists()


def test_what_is_given_beside_settings_takes_precedence():
    settings = Settings(model="a/b", alpha=9, system="Hi.")
    assert settings.under({"model": "c/d"}) == {
        "model": "c/d",
        "alpha": 9,
        "system": "Hi.",
        "form": "default",
        "strategy": Strategy(),
    }
    assert "alpha" not in settings.under({"form": "paper"})


def test_format_1_opens():
    strategy = Strategy({"do_sample": True, "temperature": 0.7}, anti_lm=True, rerank="pmi", samples=4)
    index = str(tiny.STORED.resolve() / "pairs-1")
    assert Settings.load(tiny.STORED / "settings-1") == Settings("a/b", index, None, "Chat.", "paper", 0.2, strategy)


def test_format_1_keeps_the_default_model_that_it_was_tuned_on(tmp_path):
    content = json.loads((tiny.STORED / "settings-1/settings.json").read_text())
    (tmp_path / "settings.json").write_text(json.dumps(content | {"model": None}))
    assert Settings.load(tmp_path).model == "HuggingFaceTB/SmolLM2-360M-Instruct"


def test_format_2_opens():
    indexes, strategy = [str(tiny.STORED.resolve() / "pairs-1"), "default"], Strategy(opening_branches=2, branches=3)
    assert Settings.load(tiny.STORED / "settings-2") == Settings(index=indexes, alpha=4.5, strategy=strategy)


def test_quality_is_what_is_tuned_by_default_and_needs_no_limits(run):
    assert run(f"{TUNE.replace('--relevance ent', '')} --count 4 --alphas 9 --output tuned")[0] == 0
    record = json.loads(Path("tuned/trials.json").read_text())
    assert record["best"] == max(record["trials"], key=lambda name: record["trials"][name]["quality"])
    assert set(record["limits"].values()) == {None}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "newer format"),
        ({"format": None}, "not a file that"),
        ({"alpha": "high"}, "cannot use the settings"),
        ({"model": 3}, "must be text"),
        ({"trust_remote_code": True}, "trust_remote_code"),
        ({"strategy": {"generation": {"custom_generate": "a/b"}}}, "cannot hold custom_generate"),
        ({"strategy": []}, "cannot use the settings"),
    ],
)
def test_altered_settings_are_refused(tmp_path, change, cause):
    content = json.loads((tiny.STORED / "settings-1/settings.json").read_text())
    (tmp_path / "settings.json").write_text(json.dumps(content | change))
    with pytest.raises(InputError, match=cause):
        Responder.from_pretrained(settings=tmp_path)
