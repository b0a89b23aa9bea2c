import json
import math

import numpy as np
import pytest
import torch
from runs import Kill, in_two_processes, write_pairs
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, TrainerCallback

from hf_relatedness import InputError, RecurrentSeq2SeqConfig, Responder, TrainingSettings, train_seq2seq
from hf_relatedness.cli import main
from hf_relatedness.data.vectors import read_vectors
from hf_relatedness.seq2seq.training.encoded_pairs import LengthBuckets

ANSWERS = {"dog": "Bones!", "cat": "Milk, I think.", "cow": "It eats grass all day.", "bee": "Honey."}
PAIRS = [(f"{'so ' * (n % 5)}what about the {pet}?", reply) for n in range(16) for pet, reply in ANSWERS.items()]
SMALL = {"embedding_size": 8, "hidden_size": 16}
QUICK = {"batch_size": 16, "learning_rate": 0.02, "mixed_precision": False}


def train(
    output, pairs=PAIRS, config=None, valid=PAIRS[:12], callbacks=None, overwrite=False, vectors=None, **settings
):
    config, settings = RecurrentSeq2SeqConfig(**SMALL | (config or {})), TrainingSettings(**QUICK | settings)
    return train_seq2seq(
        pairs, output, config, settings, valid=valid, callbacks=callbacks, overwrite=overwrite, vectors=vectors
    )


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_it_learns_to_answer_and_shows_its_progress(tmp_path, capsys, mixed_precision):
    train(tmp_path, max_steps=90, mixed_precision=mixed_precision, halve_on_plateau=False, patience=20)
    replies = Responder.from_pretrained(tmp_path, plain=True).reply([f"What about the {pet}?" for pet in ANSWERS])
    assert replies == list(ANSWERS.values())
    assert "what about the dog?  →  Bones!" in capsys.readouterr().err
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_it_stops_early_and_saves_the_checkpoint_of_lowest_perplexity(tmp_path):
    valid = [
        ("what about the dog?", "It eats honey, I think."),
        ("bee?", "Milk!"),
    ]  # learning the corpus makes this worse
    result = train(tmp_path, valid=valid, epochs=50, patience=3)
    perplexities = [entry["eval_perplexity"] for entry in result.history if "eval_perplexity" in entry]
    assert perplexities[-4] == min(perplexities) == result.perplexity
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    nats = []
    for utterance, response in valid:
        batch = tokenizer(utterance, text_target=response, return_tensors="pt")
        nats += torch.nn.functional.cross_entropy(model(**batch).logits[0], batch.labels[0], reduction="none").tolist()
    assert result.perplexity == pytest.approx(math.exp(np.mean(nats)), rel=1e-4)


def test_a_killed_run_resumes_to_the_same_model(tmp_path, capsys):
    train(tmp_path / "whole", max_steps=14, eval_steps=3)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "killed", max_steps=14, eval_steps=3, callbacks=[Kill(8)])
    half_written = tmp_path / "killed/training-checkpoints/checkpoint-9"
    half_written.mkdir()
    (half_written / "trainer_state.json").write_text('{"best_glo')
    with pytest.raises(InputError, match="stopped run with other data, learning_rate"):
        train(tmp_path / "killed", PAIRS[::-1], eval_steps=3, learning_rate=0.1)
    train(tmp_path / "killed", max_steps=14, eval_steps=3)
    assert "Resuming at step 6." in capsys.readouterr().err
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("killed", "whole")))


class KillAfterTheLastSave(TrainerCallback):
    def on_save(self, args, state, control, **_):
        if control.should_training_stop:
            raise KeyboardInterrupt


@pytest.mark.parametrize("ending", [{"max_steps": 6}, {"patience": 1, "valid": [("bee?", "Milk, dog it!")]}])
def test_a_run_killed_after_its_last_step_takes_no_more(tmp_path, ending):
    whole = train(tmp_path / "whole", **ending)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "killed", callbacks=[KillAfterTheLastSave()], **ending)
    assert train(tmp_path / "killed", **ending)[:2] == whole[:2]
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("killed", "whole")))


def test_a_diverged_run_saves_no_model(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        train(tmp_path, max_steps=4, learning_rate=100.0)
    assert [path.name for path in tmp_path.iterdir()] == ["loss.png"]


def test_two_processes_have_the_loss_of_one(tmp_path):
    corpus = write_pairs(tmp_path / "pairs.jsonl", PAIRS)
    flags = "--embedding-size 8 --hidden-size 16 --dropout 0 --word-noise 0 --no-mixed-precision --batch-size 16"
    flags = [
        *flags.split(),
        "--max-steps",
        "10",
        "--learning-rate",
        "0.02",
        "--corpus",
        str(corpus),
        "--valid",
        str(corpus),
    ]
    two = in_two_processes("train", *flags, "--output", tmp_path / "two")
    assert "2 processes" in two.stderr
    assert main(["train", *flags, "--output", str(tmp_path / "one")]) == 0
    models = [AutoModelForSeq2SeqLM.from_pretrained(tmp_path / name) for name in ("one", "two")]
    batch = AutoTokenizer.from_pretrained(tmp_path / "one")(PAIRS[2][0], text_target=PAIRS[2][1], return_tensors="pt")
    assert models[1](**batch).loss.item() == pytest.approx(models[0](**batch).loss.item(), rel=1e-4)
    torch.testing.assert_close(models[1].state_dict(), models[0].state_dict(), atol=1e-3, rtol=0)


def test_japanese_from_the_command_line(tmp_path, capsys):
    pairs = [("猫は好きですか？", "はい、大好きです！"), ("今日は雨ですね。", "傘を持ちましょう。")] * 40
    flags = (
        f"--corpus {write_pairs(tmp_path / 'ja.jsonl', pairs)} --output {tmp_path / 'ja'} --max-steps 60 --batch-size 8"
    )
    assert main(f"train {flags} --embedding-size 8 --hidden-size 16 --learning-rate 0.02 --patience 9".split()) == 0
    assert "76 pairs to train on and 4 to validate" in capsys.readouterr().err
    assert main(["reply", "--model", str(tmp_path / "ja"), "--plain", pairs[0][0]]) == 0
    assert json.loads(capsys.readouterr().out)["reply"] == pairs[0][1]


@pytest.mark.parametrize("header", ["", "4 2\n"], ids=["glove", "word2vec"])
def test_embeddings_start_from_vectors(tmp_path, header):
    (tmp_path / "vectors.txt").write_text(f"{header}Dog 1 -2 \ndog 7 7\n, 0.5 3e-1\nunused 0 0\n")
    train(tmp_path, vectors=tmp_path / "vectors.txt", max_steps=1, learning_rate=0)
    rows = AutoTokenizer.from_pretrained(tmp_path).convert_tokens_to_ids(["dog", ", "])
    embeddings = load_file(tmp_path / "model.safetensors")["encoder.embeddings.weight"]
    torch.testing.assert_close(embeddings[rows], torch.tensor([[1, -2], [0.5, 0.3]]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("cat 1 2\ndog 1\n", "line 2: expected a word and 2"), ("dog 1 x\n", "line 1"), ("a 1\n", "no word")],
)
def test_bad_vectors_name_the_cause(tmp_path, text, cause):
    (tmp_path / "vectors.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_vectors(tmp_path / "vectors.txt", {"dog"})


def test_buckets_hold_each_pair_once_and_like_lengths_together():
    lengths = np.random.default_rng(0).integers(1, 40, 1_003)
    sampler = LengthBuckets(lengths, 10, seed=0)
    first = list(sampler)
    assert sorted(first) == list(range(1_003))
    assert np.ptp(lengths[first[:1_000]].reshape(-1, 10), axis=1).max() <= 1
    assert list(sampler) == first
    sampler.set_epoch(1)
    assert list(sampler) != first


def test_a_model_is_replaced_only_when_asked_and_another_kind_never(tmp_path):
    train(tmp_path, max_steps=1)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, overwrite=True, callbacks=[Kill(1)])
    with pytest.raises(InputError, match="already holds a model"):
        train(tmp_path, max_steps=1)
    assert train(tmp_path, max_steps=2, overwrite=True).steps == 2
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(InputError, match="something other than a seq2seq"):
        train(tmp_path, max_steps=1, overwrite=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"pairs": [("hi", "")]}, "the corpus needs at least"),
        ({"valid": []}, "the validation set needs"),
        ({"config": {"dropout": 1.0}}, "dropout must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"vectors": "nowhere.txt"}, "no such file"),
    ],
)
def test_bad_input_names_the_cause_and_leaves_nothing(tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        train(tmp_path / "model", **arguments)
    assert not list(tmp_path.iterdir())
