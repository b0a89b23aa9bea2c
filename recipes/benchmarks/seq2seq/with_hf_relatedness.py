"""The benchmark's task in this package, with its defaults. Unlike the peers, it reads and writes real text."""

import json

import worker

from hf_relatedness import Responder, Strategy, TrainingSettings, WordTokenizer, train_seq2seq
from hf_relatedness.decoding.strategies import STRATEGIES
from hf_relatedness.seq2seq.training.trainer import RecurrentTrainer


def train(task, clock):
    clock.watch(RecurrentTrainer, "training_step", lambda trainer, model, batch, *_: (batch["labels"] >= 0).sum())
    return train_seq2seq(
        task.folder / f"{task.pairs}.jsonl",
        task.model,
        settings=TrainingSettings(max_steps=task.steps),
        valid=task.folder / f"{task.valid}.jsonl",
        tokenizer=WordTokenizer.from_pretrained(task.folder / "tokenizer"),
        overwrite=True,
    ).perplexity


def load_decoder(task):
    preset = STRATEGIES["greedy" if task.beams == 1 else "beam"]
    responder = Responder.from_pretrained(
        task.model,
        task.folder / "index",
        strategy=Strategy({**preset.generation, "min_new_tokens": worker.REPLY_TOKENS}),
        max_new_tokens=worker.REPLY_TOKENS,
        **task.settings,
    )
    lines = (task.folder / "test.jsonl").read_text().splitlines()
    return responder.reply, [json.loads(line)["utterance"] for line in lines]


worker.serve(train, load_decoder)
