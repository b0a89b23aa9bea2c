import json
import random
import shutil
import subprocess
import sys
from collections import Counter
from unittest.mock import Mock

import pytest
import tiny
import torch
from runs import Kill, in_two_processes, write_pairs
from safetensors.torch import load_file
from transformers import AutoTokenizer, TrainingArguments

from hf_relatedness import EntityEnhancer, InputError, Responder, StyleSettings, StyleTrainer, train_style
from hf_relatedness.cli import main
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor

TOPICS = ["dog", "laptop", "guitar", "cat", "milk", "book", "key", "song", "bone", "screen", "note", "cream"]
ASKED = [f"my {topic}" for topic in TOPICS[:6]]
QUICK = {
    "learning_rate": 0.02,
    "max_steps": 30,
    "rank": 4,
    "scale": 1,
    "max_length": 12,
    "mixed_precision": False,
}


def pairs_with(word):
    return [(f"my {topic}", f"{start} {topic} {word}") for topic in TOPICS for start in ("a", "the")]


def train(base, output, word="zorblax", callbacks=None, options=None, **settings):
    settings = StyleSettings(**QUICK | settings)
    corpus, pairs = (pairs_with(word), None) if settings.form == "paper" else (None, pairs_with(word))
    options = {"pairs": pairs, "compare": False, "system": ""} | (options or {})
    return train_style(base, corpus, output, settings, callbacks=callbacks, **options)


def plain(name, **options):
    return Responder.from_pretrained(name, plain=True, strategy="greedy", max_new_tokens=6, dtype="float32", **options)


def logits(responder):
    return tiny.next_logits(responder.model, responder.tokenizer.encode("my dog"), [])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a base model and two styles of it."""
    folder, tokenizer = tmp_path_factory.mktemp("styles"), tiny.bpe_tokenizer()
    model = tiny.model_for(tokenizer)
    model.config.max_position_embeddings = 512
    arguments = TrainingArguments(folder, max_steps=100, learning_rate=0.02, save_strategy="no", use_cache=True)
    StyleTrainer(model, arguments, train_dataset=pairs_with("music"), processing_class=tokenizer).train()
    model.save_pretrained(folder / "base")
    tokenizer.save_pretrained(folder / "base")
    train(folder / "base", folder / "zorblax")
    train(folder / "base", folder / "bethax", "bethax", options={"merge": False})
    return folder


def test_several_styles_share_one_base_and_leave_it_as_it_was(folder):
    base = plain(folder / "base")
    before = base.reply(ASKED)
    for word in ("zorblax", "bethax"):
        styled = base.in_style(folder / word)
        assert all(word in reply for reply in styled.reply(ASKED))
        assert styled.reply(ASKED) == plain(folder / word).reply(ASKED)
        assert styled is base.in_style(folder / word)
        shared = [own.model.model.layers[0].mlp.up_proj.weight.data_ptr() for own in (base, styled)]
        assert shared[0] == shared[1]
    assert base.reply(ASKED) == before


@pytest.mark.parametrize("method", ["lora", "full"])
def test_strength_runs_from_the_base_to_the_style(folder, tmp_path, method):
    train(folder / "base", tmp_path, method=method)
    base = plain(folder / "base")
    width = len(logits(base))
    moved = [(logits(base.in_style(tmp_path, s))[:width] - logits(base)).norm().item() for s in (0, 0.001, 0.1, 1)]
    assert moved[0] == 0 < moved[1] < moved[2] / 20 < moved[2] < moved[3]
    torch.testing.assert_close(
        logits(plain(tmp_path, style_strength=0.5)), logits(base.in_style(tmp_path, 0.5)), atol=1e-4, rtol=0
    )


def test_a_new_process_with_only_transformers_or_peft_gives_the_same_replies(folder):
    script = """
import sys, peft, transformers as t
for load, name in ((t.AutoModelForCausalLM, "zorblax"), (peft.AutoPeftModelForCausalLM, "bethax")):
    tokenizer = t.AutoTokenizer.from_pretrained(name)
    batch = tokenizer("A: my dog\\nB:", return_tensors="pt")
    output = load.from_pretrained(name).generate(**batch, max_new_tokens=6, do_sample=False)
    print(tokenizer.decode(output[0, batch.input_ids.shape[1] :]).split("\\n")[0].strip())
assert "hf_relatedness" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [plain(folder / name).reply(["my dog"])[0] for name in ("zorblax", "bethax")]


def test_an_added_word_can_be_boosted(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder / "zorblax")
    (token,) = tokenizer.encode(" zorblax")
    enhancer = EntityEnhancer(tiny.index_of(dog=["zorblax"]), tokenizer, ["my dog"])
    scores = enhancer(torch.tensor([tokenizer.encode("my dog")]), torch.zeros(1, len(tokenizer)))
    assert scores[0].argmax() == token


@pytest.mark.parametrize("method", ["lora", "full"])
def test_a_stopped_run_resumes_to_the_same_weights(folder, tmp_path, method):
    train(folder / "base", tmp_path / "whole", method=method, max_steps=9)
    with pytest.raises(KeyboardInterrupt):
        train(folder / "base", tmp_path / "stopped", callbacks=[Kill(5)], method=method, max_steps=9)
    with pytest.raises(InputError, match="stopped run with other data"):
        train(folder / "base", tmp_path / "stopped", "bethax", method=method, max_steps=9)
    train(folder / "base", tmp_path / "stopped", callbacks=[Kill(2)], method=method, max_steps=9)
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("whole", "stopped")))


def test_two_processes_train_what_one_does(folder, tmp_path):
    pairs = [(f"my {first}", f"a {second} zorblax") for first in TOPICS[:3] for second in TOPICS][:34]
    pairs = [(utterance, f"{response}{' a' * (n // 12)}") for n, (utterance, response) in enumerate(pairs)]
    flags = f"style --model {folder}/base --pairs {write_pairs(tmp_path / 'a.jsonl', pairs)} --no-compare"
    flags += " --max-steps 1 --batch-size 32 --max-length 12 --no-mixed-precision --output"
    in_two_processes(*flags.split(), tmp_path / "two")
    assert main([*flags.split(), str(tmp_path / "one")]) == 0
    weights = [load_file(tmp_path / name / "adapter/adapter_model.safetensors") for name in ("one", "two")]
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_nothing_is_replaced_unasked_and_no_old_file_outlives_its_model(folder, tmp_path):
    shutil.copytree(folder / "zorblax", tmp_path, dirs_exist_ok=True)
    (tmp_path / "README.md").write_text("mine")
    for output, cause in ((tmp_path, "--overwrite"), (folder / "base", "is the base model")):
        with pytest.raises(InputError, match=cause):
            train(folder / "base", output)
    with pytest.raises(InputError, match="something other than a style"):
        train(folder / "zorblax", folder / "base", options={"overwrite": True})
    train(folder / "base", tmp_path, "bethax", options={"overwrite": True, "merge": False}, max_steps=1)
    assert len(plain(tmp_path).tokenizer.encode(" bethax")) == 1
    assert (tmp_path / "README.md").read_text() == "mine"
    assert not (tmp_path / "model.safetensors").exists()


def test_a_style_is_refused_by_another_model(folder):
    with pytest.raises(InputError, match="was trained on other weights"):
        plain(folder / "zorblax").in_style(folder / "bethax")
    with pytest.raises(InputError, match="is not a style"):
        plain(folder / "base", style_strength=0.5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 2}, "newer format"), ({"words": {"a": 10**6}}, "damaged"), ({"words": {"a": "1"}}, "altered")],
)
def test_an_altered_style_is_refused(folder, tmp_path, change, cause):
    file = shutil.copytree(folder / "bethax", tmp_path / "style") / "style.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        plain(file.parent)


def test_the_stored_example_opens():
    stored = tiny.STORED / "style-1"
    assert plain(stored / "base").in_style(stored / "style").reply(["my dog"]) == [(stored / "reply.txt").read_text()]


def test_the_system_prompt_and_the_strategy_travel_with_the_style(folder, tmp_path):
    train(folder / "base", tmp_path, options={"system": "a cat"}, max_steps=1)
    responder = Responder.from_pretrained(tmp_path, plain=True)
    assert responder.tokenizer.decode(responder._prompter.encode(["dog"])) == "a cat\nA: dog\nB:"
    assert responder.usual_preset == "greedy"


def test_the_papers_procedure_swaps_words_into_the_seq2seq(tmp_path):
    tokenizer = tiny.trained_tokenizer(["zzz"])
    tiny.recurrent_model(tokenizer).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    result = train(tmp_path / "base", tmp_path / "style", form="paper", max_steps=None, learning_rate=0.05)
    styled = plain(tmp_path / "style")
    assert (result.words, result.training.steps, len(styled.tokenizer)) == (["zorblax"], 10, len(tokenizer))
    assert styled.tokenizer.encode("zzz")[0] == tokenizer.unk_token_id
    assert result.training.perplexity < len(tokenizer) / 3
    best = min(entry["eval_perplexity"] for entry in result.training.history if "eval_perplexity" in entry)
    assert result.training.perplexity == best


def test_a_corpus_named_like_a_styles_file_is_not_replaced(folder, tmp_path):
    corpus = write_pairs(tmp_path / "style.json", pairs_with("zorblax"))
    with pytest.raises(InputError, match="something other than a style"):
        train_style(folder / "base", corpus, tmp_path, overwrite=True)


def test_a_varied_opening_is_a_sample_that_no_batch_changes(words):
    shares = torch.tensor([0.6, 0.3, 0.1])
    scores = torch.full((3_000, len(words)), -torch.inf)
    scores[:, 5:8] = shares.log()
    plans = [Plan(varied_words=1, varied_seed=random.Random(n).getrandbits(32)) for n in range(len(scores))]
    ids = torch.full((len(scores), 1), 4)
    chosen = PlanProcessor(plans, words)(ids, scores).argmax(1).tolist()
    expected = (shares.log() / 1.3).softmax(0).tolist()
    assert [Counter(chosen)[token] / len(chosen) for token in (5, 6, 7)] == pytest.approx(expected, abs=0.03)
    alone = PlanProcessor(plans[7:8], words)
    assert alone(ids[:1], scores[:1]).argmax().item() == chosen[7]
    assert torch.equal(alone(torch.tensor([[4, 5]]), scores[:1]), scores[:1])


def test_the_command_takes_a_card_and_ends_with_a_comparison(folder, tmp_path, capsys):
    (tmp_path / "card.json").write_text('{"name": "Ivo", "description": "{{char}} herds goats."}')
    pairs = write_pairs(tmp_path / "pairs.jsonl", pairs_with("zorblax"))
    flags = f"style --model {folder}/base --card {tmp_path}/card.json --pairs {pairs} --output {tmp_path}/out"
    assert main([*flags.split(), "--learning-rate", "0.03", "--epochs", "12", "--describe", "He is shy."]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert not any("zorblax" in line for line in lines[1::3])
    assert ["zorblax" in line for line in lines[2::3]] == [True] * 6
    assert plain(tmp_path / "out")._prompter.system == "You are Ivo. He is shy. Ivo herds goats."


def test_a_run_stopped_while_it_saves_resumes(folder, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("hf_relatedness.style.fitting.save_record", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            train(folder / "base", tmp_path)
    train(folder / "base", tmp_path, callbacks=[Kill(1)])
    torch.testing.assert_close(*(load_file(own / "model.safetensors") for own in (tmp_path, folder / "zorblax")))


def test_a_large_model_on_a_cpu_trains_its_upper_half_and_keeps_its_precision(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_relatedness.tokens.prompts.SMALL_WIDTH", 1)
    base = plain(folder / "base")
    base.model.bfloat16().save_pretrained(tmp_path / "base")
    base.tokenizer.save_pretrained(tmp_path / "base")
    train(tmp_path / "base", tmp_path / "style", max_steps=80)
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("base", "style"))
    changed = {name.split(".")[2] for name in before if ".layers." in name and not before[name].equal(after[name])}
    assert (changed, {weight.dtype for weight in after.values()}) == ({"1"}, {torch.bfloat16})
    assert all("zorblax" in reply for reply in plain(tmp_path / "style").reply(ASKED))
