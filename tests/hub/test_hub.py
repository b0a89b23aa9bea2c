"""Pushing and pulling through the real client, against a Hub on loopback."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import huggingface_hub
import pytest
import tiny
import torch
from huggingface_hub import ModelCard, constants
from loopback_hub import TOKEN, Hub, Repo
from manual import code_in, code_of
from runs import write_pairs
from transformers.utils import hub as transformers_hub

from hf_relatedness import (
    InputError,
    RelatednessIndex,
    Responder,
    Settings,
    Strategy,
    StyleSettings,
    WordTokenizer,
    export_gguf,
    export_space,
    export_steering,
    push_to_hub,
    steered_generate,
    train_style,
)
from hf_relatedness.exports.steering_repo import _SNIPPET
from hf_relatedness.hub.card import Card
from hf_relatedness.hub.gguf_files import locate_gguf
from hf_relatedness.replying.custom_generate import FORMAT_VERSION

PAIRS = [("my dog", "a zorblax bone"), ("my cat", "the zorblax milk"), ("my guitar", "a zorblax song")] * 20
UTTERANCES = ["my laptop", "the dog is a dog"]


@pytest.fixture
def hub(tmp_path_factory, monkeypatch, default_index):
    """The client reads its settings when it is imported; a new process gets them from the environment.

    The default index holds the classifier's encoder, which this Hub lacks.
    """
    home = tmp_path_factory.mktemp("home")
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings = {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": home, "HF_HUB_DISABLE_XET": 1}
        for name, value in (settings | {"HF_HUB_CACHE": home / "hub"}).items():
            monkeypatch.setenv(name, str(value))
        for api in (huggingface_hub.hf_api.api, transformers_hub.hf_api()):
            monkeypatch.setattr(api, "endpoint", server.url)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        changed = {"ENDPOINT": server.url, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_CACHE": str(home / "hub")}
        for name, value in changed.items():
            monkeypatch.setattr(constants, name, value)
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, run_beside_a_model, tmp_path):
    write_pairs(tmp_path / "talk.jsonl", PAIRS)
    return run_beside_a_model


def card_of(hub, name, tmp_path):
    """Having checked that the repository is private, and tells nothing of this machine, nor its card of the data."""
    repo = hub.repos[name]
    card = repo.files["README.md"].decode()
    assert repo.private
    assert "hf-relatedness" in ModelCard(card).data.tags
    assert "zorblax" not in card.lower()
    assert [name for name, content in repo.files.items() if str(tmp_path).encode() in content] == []
    return card


def in_a_new_process(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_index(run, hub, tmp_path, capsys):
    assert run(f"index --corpus {tmp_path}/talk.jsonl --output made --push-to-hub me/words")[0] == 0
    card = card_of(hub, "me/words", tmp_path)
    assert "| talk.jsonl |" in card
    pulled, made = map(RelatednessIndex.from_pretrained, ("me/words", "made"))
    assert pulled.related("dog") == made.related("dog") != []
    exec(code_in(card), {})
    assert capsys.readouterr().out.startswith("[")
    assert made.push_to_hub("open", private=False, about="Of *pets*.") == f"{hub.url}/me/open"
    assert not hub.repos["me/open"].private
    assert b"Of *pets*." in hub.repos["me/open"].files["README.md"]


def test_a_bad_token_shows_before_the_work(run, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    status, _, errors = run("train --corpus talk.jsonl --output made --push-to-hub me/talker")
    assert (status, "hf auth login" in errors, (tmp_path / "made").exists()) == (1, True, False)
    assert "no such index folder" in run("reply hello --model model --index me/absent")[2]
    assert "holds no index" in run("push model me/model")[2]


def test_a_seq2seq_loads_where_only_transformers_is_installed(run, hub, tmp_path):
    sizes = "--max-steps 4 --embedding-size 8 --hidden-size 8"
    assert run(f"train --corpus talk.jsonl --output made {sizes} --push-to-hub me/talker")[0] == 0
    card = card_of(hub, "me/talker", tmp_path)
    assert all(fact in card for fact in ("| talk.jsonl |", "perplexity", "learning_rate"))
    japanese = WordTokenizer.train(["猫が好きです。"], language="ja")
    tiny.recurrent_model(japanese).push_to_hub("me/japanese")
    japanese.push_to_hub("me/japanese")

    printed = in_a_new_process(f"""
import sys
sys.modules.update(dict.fromkeys(["hf_relatedness", "fugashi", "wordfreq", "datasets", "peft"]))
{code_in(card)}
print(model(**tokenizer(["my dog"], return_tensors="pt"), labels=output[:, :1]).logits[0, 0].tolist())
model.save_pretrained("again")
AutoModelForSeq2SeqLM.from_pretrained("again", trust_remote_code=True)
try:
    AutoTokenizer.from_pretrained("me/japanese", trust_remote_code=True)("猫")
except ValueError as error:
    print(error)
""").splitlines()
    ours = Responder.from_pretrained("me/talker", plain=True, device="cpu", trust_remote_code=True)
    assert isinstance(ours.tokenizer, WordTokenizer)
    logits = ours.model(**ours.tokenizer(["my dog"], return_tensors="pt"), labels=torch.tensor([[2]])).logits
    assert json.loads(printed[-2]) == pytest.approx(logits[0, 0].tolist(), abs=1e-5)
    assert "pip install fugashi" in printed[-1]


@pytest.mark.parametrize("merge", [True, False])
def test_a_style(run, hub, tmp_path, merge, words, index):
    pairs = [("my dog", f"a zorblax {word}") for word in tiny.WORDS[11:28]]
    options = {"pairs": pairs, "merge": merge, "compare": False, "data_name": "Z"}
    train_style("model", None, "voice", StyleSettings(max_steps=2), **options)
    (tmp_path / "voice/notes.txt").write_text("private")
    expected = Responder.from_pretrained("voice", index, max_new_tokens=6).reply(UTTERANCES)
    if merge:
        push_to_hub("voice", "me/voice")
        assert Responder.from_pretrained("me/voice", index, max_new_tokens=6).reply(UTTERANCES) == expected
        with pytest.raises(InputError, match="was not shared"):
            Responder.from_pretrained("me/voice", index, style_strength=0.5)
    else:
        assert "base is a local folder" in run("push voice me/voice")[2]
    for part in (tiny.model_for(words), words):
        part.push_to_hub("me/base")
    assert run("push voice me/voice --model me/base")[0] == 0
    card = card_of(hub, "me/voice", tmp_path)
    assert all(fact in card for fact in ("| Z |", "validation perplexity", "| me/base |"))
    assert not {"notes.txt", "style-pairs.jsonl"} & hub.repos["me/voice"].files.keys()
    on_base = Responder.from_pretrained("me/base", index, max_new_tokens=6).in_style("me/voice")
    assert on_base.reply(UTTERANCES) == expected
    assert Responder.from_pretrained("me/voice", index, style_strength=0.5, max_new_tokens=2).reply(UTTERANCES)


def test_a_push_removes_what_would_be_loaded_in_place_of_the_new(hub, tmp_path):
    push_to_hub(tiny.STORED / "style-1/style", "me/voice", model="me/base")
    hub.repos["me/voice"].files |= {"adapter/style.json": b"{}", "model.safetensors": b"", "LICENSE": b""}
    push_to_hub(tiny.STORED / "style-1/style", "me/voice", model="me/base")
    assert hub.repos["me/voice"].files.keys() & {"adapter/style.json", "model.safetensors", "LICENSE"} == {"LICENSE"}


def stored_files(name):
    folder = tiny.STORED / name
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


HELD = {
    "index": stored_files("pairs-1"),
    "seq2seq": stored_files("seq2seq-1"),
    "style": stored_files("style-1/style"),
    "settings": stored_files("settings-1"),
    "steering": stored_files("steering-1") | stored_files("pairs-1"),
    "space": {"app.py": b"launch(Responder.from_pretrained())", "hf_relatedness/__init__.py": b""},
    "model": stored_files("style-1/base"),
    "own code": {"app.py": b"demo.launch()", "custom_generate/generate.py": b"mine", "settings.json": b"[]"},
}
PUSHES = {
    "index": lambda repo: push_to_hub(tiny.STORED / "pairs-1", repo),
    "seq2seq": lambda repo: push_to_hub(tiny.STORED / "seq2seq-1", repo),
    "style": lambda repo: push_to_hub(tiny.STORED / "style-1/style", repo, model="me/base"),
    "settings": lambda repo: Settings().push_to_hub(repo),
    "steering": lambda repo: export_steering(repo_id=repo, index=tiny.STORED / "pairs-1"),
    "space": lambda repo: export_space(repo_id=repo),
}


@pytest.mark.parametrize("kind", PUSHES)
def test_a_push_replaces_only_its_own_kind(hub, kind):
    for held, files in HELD.items():
        repo = hub.repos["me/held"] = Repo(True, dict(files))
        if held == kind:
            PUSHES[kind]("me/held")
            assert "README.md" in repo.files
        else:
            with pytest.raises(InputError, match="me/held holds"):
                PUSHES[kind]("me/held")
            assert repo.files == files


def test_a_word_tokenizer_may_go_first_but_replaces_no_other(hub):
    tokenizer = WordTokenizer.train(["my dog"])
    hub.repos["me/base"] = Repo(True, dict(HELD["model"]))
    with pytest.raises(InputError, match="another tokenizer"):
        tokenizer.push_to_hub("me/base")
    tokenizer.push_to_hub("me/talker")
    tiny.recurrent_model(tokenizer).push_to_hub("me/talker")
    assert b"recurrent encoder-decoder" in hub.repos["me/talker"].files["README.md"]


def test_a_taken_repository_shows_before_the_work(run, hub, tmp_path):
    hub.repos["me/base"] = Repo(True, dict(HELD["model"]))
    for command in ("index --corpus talk.jsonl", "train --corpus talk.jsonl", "export steering"):
        assert "me/base holds another model" in run(f"{command} --output made --push-to-hub me/base")[2]
        assert not (tmp_path / "made").exists()


def test_the_branch_that_is_pushed_to_is_the_one_checked(hub, index):
    hub.repos["me/both"] = Repo(True, dict(HELD["index"]), {"other": Repo(True, dict(HELD["settings"]))})
    with pytest.raises(InputError, match="holds settings"):
        index.push_to_hub("me/both", revision="other")
    Settings().push_to_hub("me/both", revision="other")
    assert hub.repos["me/both"].files == HELD["index"]


def test_a_card_replaces_only_a_readme_that_nobody_wrote_in(hub):
    files = hub.repos.setdefault("me/tuned", Repo(True)).files
    unsealed = Card("Old.", "print(REPO)", data="old", scores={"plain": {"pmi": 1}}).text("me/tuned").encode()
    for held in (unsealed, b"---\nlicense: mit\n---\n"):
        files["README.md"] = held
        for about in ("First.", "Second."):
            Settings().push_to_hub("me/tuned", about=about)
            assert about.encode() in files["README.md"]
    assert ModelCard(files["README.md"].decode()).data.license == "mit"
    for own in (files["README.md"].replace(b"Second", b"Mine"), unsealed + b"\nMine.", b"# Mine"):
        files["README.md"] = own
        with pytest.warns(UserWarning, match="is kept"):
            Settings().push_to_hub("me/tuned")
        assert files["README.md"] == own


def test_an_export_replaces_only_an_earlier_one_in_a_folder(run, tmp_path):
    for command in ("steering --index index --output model", "space --output index"):
        assert "cannot take" in run(f"export {command} --overwrite")[2]
    export_steering("steering")
    (own := tmp_path / "steering/custom_generate/requirements.txt").write_text("mine")
    export_steering("steering", overwrite=True)
    assert own.read_text() == "mine"


def test_settings(run, hub, tmp_path, index, capsys):
    flags = "--model model --index index --input talk.jsonl --alphas 6 --max-new-tokens 4 --count 2 --judge model"
    RelatednessIndex.from_corpus(PAIRS).save_pretrained("index", overwrite=True)
    status, _, errors = run(f"tune {flags} --relevance pmi --output tuned --push-to-hub me/tuned")
    assert (status, "model and index stay local" in errors) == (0, True)
    assert all(fact in card_of(hub, "me/tuned", tmp_path) for fact in ("| talk.jsonl |", "| pmi |", "| alpha |"))
    assert "give it as --model" in run("reply dog --settings me/tuned")[2]
    assert run("reply dog --settings me/tuned --model model --index index") == run("reply dog --settings tuned")

    index.push_to_hub("me/words")
    responder = Responder.from_pretrained("model", plain=True)
    for part in (responder.model, responder.tokenizer):
        part.push_to_hub("me/base")
    settings = Settings("me/base", "me/words", alpha=2.0, strategy=Strategy({"num_beams": 2}))
    settings.push_to_hub("me/named")
    assert Settings.from_pretrained("me/named") == settings
    exec(code_in(card_of(hub, "me/named", tmp_path)), {})
    assert capsys.readouterr().out.startswith("['")


@pytest.mark.parametrize("search", [{}, {"num_beams": 3}], ids=str)
@pytest.mark.parametrize("where", ["steering", "me/steering"])
def test_exported_steering_steers_any_model(run, hub, tmp_path, model, words, index, where, search):
    assert run("export steering --index index --strength strong --output steering --push-to-hub me/steering")[0] == 0
    card_of(hub, "me/steering", tmp_path)
    responder = Responder(model, words, index, strength="strong")
    ours = responder.changed(strategy=Strategy(**vars(responder.strategy) | {"generation": search}))
    exported = {"custom_generate": where, "trust_remote_code": True, "tokenizer": words}
    found = tiny.generate(model, words, UTTERANCES, None, **exported, **search)
    assert found == tiny.generate(model, words, UTTERANCES, ours.processors(UTTERANCES), **search)
    plain = tiny.generate(model, words, UTTERANCES, None, **search)
    assert found != plain == tiny.generate(model, words, UTTERANCES, None, **exported, **search, utterances=["", ""])


def test_the_snippet_of_exported_steering_runs(tmp_path, capsys):
    export_steering(tmp_path / "steering", topics=['"""; raise SystemExit #'])
    with pytest.raises(InputError, match="--overwrite"):
        export_steering(tmp_path / "steering")
    exec(_SNIPPET.replace("REPO", repr(str(tmp_path / "steering"))).replace("=40", "=4"), {})
    assert "puppy!<|im_end|>" in capsys.readouterr().out


@pytest.mark.parametrize("export", [export_steering, export_space])
def test_an_export_refuses_both_strength_and_alpha(export, tmp_path):
    with pytest.raises(InputError, match="one dial"):
        export(tmp_path / "out", strength="light", alpha=9)
    assert not (tmp_path / "out").exists()


def test_steering_that_is_exported_again_has_its_new_index(tmp_path, words):
    model, folder = tiny.model_for(words), str(tmp_path / "steering")
    for related in ("milk", "guitar"):
        tiny.index_of(dog=[related]).save_pretrained(tmp_path / related)
        export_steering(folder, index=tmp_path / related, alpha=50, overwrite=True)
        (reply,) = tiny.generate(
            model, words, ["dog"], None, custom_generate=folder, trust_remote_code=True, tokenizer=words
        )
        assert related in words.decode(reply)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("export steering --index secret/mistyped", "no such index"),
        ("export space --model mistyped", "mistyped"),
        ("export space --style secret/mistyped", "mistyped"),
        ("export space --settings me/tuned", "was not shared"),
    ],
)
def test_an_export_that_could_not_run_is_not_published(run, hub, command, cause):
    with pytest.warns(UserWarning, match="stay local"):
        Settings("model").push_to_hub("me/tuned")
    assert cause in run(f"{command} --push-to-hub me/broken")[2]
    assert "me/broken" not in hub.repos


def test_a_gguf_model_is_pushed_and_found_by_its_quantisation(hub, tmp_path):
    tokenizer = tiny.bpe_tokenizer()
    tiny.model_for(tokenizer).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    for quantize in ("f16", "bf16"):
        export_gguf(tmp_path / "out", tmp_path / "base", quantize=quantize, repo_id="me/own", overwrite=True)
    assert "gguf" in card_of(hub, "me/own", tmp_path)
    assert locate_gguf("me/own:f16").read_bytes() == (tmp_path / "out/base-F16.gguf").read_bytes()
    with pytest.raises(InputError, match="no GGUF files of the quantisation Q8_0"):
        locate_gguf("me/own:Q8_0")


def test_exported_steering_is_not_pushed_as_the_index_that_it_holds(run):
    assert run("export steering --index index --output steering")[0] == 0
    assert "export it again with --push-to-hub" in run("push steering me/steering")[2]


def test_exported_steering_names_its_format_and_a_newer_one_is_refused(tmp_path, words):
    export_steering(tmp_path)
    code, stated = tmp_path / "custom_generate/generate.py", f"'format_version': {FORMAT_VERSION},"
    code.write_text(code.read_text().replace(stated, f"'format_version': {FORMAT_VERSION + 1}, 'unknown': 0,"))
    with pytest.raises(InputError, match="newer format; upgrade"):
        tiny.model_for(words).generate(custom_generate=str(tmp_path), trust_remote_code=True)


@pytest.mark.parametrize("name", ["steering-1", "steering-1-versioned"])
def test_steering_of_format_1_still_steers(words, default_index, name):
    model = tiny.model_for(words)
    expected = Responder(model, words, default_index, strength="strong", topics=["music"]).processors(UTTERANCES)
    stored = {"custom_generate": str(tiny.STORED / name), "trust_remote_code": True, "tokenizer": words}
    found = tiny.generate(model, words, UTTERANCES, None, **stored)
    assert found == tiny.generate(model, words, UTTERANCES, expected) != tiny.generate(model, words, UTTERANCES, None)


def test_the_papers_form_is_exported_only_with_its_index(tmp_path, words, default_index):
    with pytest.raises(InputError, match="needs PMI from a corpus"):
        export_steering(tmp_path / "steering", form="paper")
    model, ids = tiny.model_for(words), torch.tensor([words.encode("my laptop")], device=tiny.DEVICE)
    earlier = {"index": None, "alpha": 0.1, "form": "paper", "strategy": None}
    with pytest.warns(UserWarning, match="default form stands in"):
        found = steered_generate(model, earlier, input_ids=ids, tokenizer=words, max_new_tokens=8)
    expected = Responder(model, words, default_index).processors(["my laptop"])
    assert torch.equal(found, model.generate(ids, logits_processor=expected, max_new_tokens=8))


def test_a_space_runs_from_its_own_files(run, hub, tmp_path, words, index):
    assert "push it" in run("export space --model model --output space")[2]
    index.push_to_hub("me/words")
    for part in (tiny.model_for(words), words):
        part.push_to_hub("me/base")
    assert run("export space --model me/base --index me/words --output space --push-to-hub me/space")[0] == 0
    assert ModelCard(card_of(hub, "me/space", tmp_path)).data.sdk == "gradio"
    assert "transformers" in Path("space/requirements.txt").read_text()
    os.chdir("space")
    printed = in_a_new_process("""
import gradio, hf_relatedness
from gradio_client import Client

def visit(page):
    print(hf_relatedness.__file__, Client(page.local_url).predict("my dog", "normal", "default", "me/base"))

gradio.Blocks.block_thread = visit
import app
""")
    assert f"{tmp_path}/space/hf_relatedness" in printed
    assert 'class="reply"' in printed


def test_a_card_shows_names_as_text():
    card = Card("A thing.", "print(REPO)", data="a|b`<img>\n# c", metadata={"language": "en\nlicense: mit"}).text(
        "me/x"
    )
    assert r"| a\|b\`\<img\> \# c |" in card
    assert ModelCard(card).data.license is None


def test_the_manuals_code_runs(hub, capsys):
    exec(code_of("hub.md"), {})
    assert "charger" in capsys.readouterr().out
