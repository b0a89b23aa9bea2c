"""`Responder` and `reply`, with the default steering."""

import json
from functools import partial

import torch
from timing import COMMAND, in_turns, now, process, ratios, report, seconds, spread, usual
from transformers import pipeline

from hf_relatedness import Conversation, Strategy
from hf_relatedness.tokens.prompts import DEFAULT_SYSTEM

UTTERANCES, PARTS = 1_000, 4


def reply(bench):
    """In parts that take turns. The command gets all the utterances at once, and its time includes loading."""
    responder = bench.responder
    responder.tokenizer.padding_side = "left"
    generator = pipeline("text-generation", model=responder.model, tokenizer=responder.tokenizer)

    def peer(utterances, size):
        chats = [[{"role": "system", "content": DEFAULT_SYSTEM}, {"role": "user", "content": u}] for u in utterances]
        return seconds(lambda: generator(chats, batch_size=size, max_new_tokens=64, do_sample=False))

    trial = bench.unseen(128)
    trials = {size: peer(trial, size) for size in (16, 32, 64, 128)}
    best = min(trials, key=trials.get)
    report("pipeline on 128 utterances", *(f"batch {size}: {time:.0f} s" for size, time in trials.items()))
    parts = [bench.unseen(UTTERANCES // PARTS) for _ in range(PARTS)]
    peers, times = in_turns(parts, partial(peer, size=best), lambda part: seconds(lambda: responder.reply(part)))
    report("Responder.reply", f"{sum(times):.0f} s", f"pipeline {sum(peers):.0f} s", spread(ratios(peers, times)))
    file = bench.work / "utterances.jsonl"
    file.write_text("".join(json.dumps({"utterance": utterance}) + "\n" for part in parts for utterance in part))
    time, memory = process(COMMAND, "reply", "--model", bench.model, "--input", file)
    report("`reply`", f"{time:.0f} s", f"{memory:.2f} GB", f"{sum(peers) / time:.2f}×")


def whole_steering(bench):
    """Against the responder's own plain replies, with every reply held to 64 tokens."""
    strategy = Strategy(**vars(bench.responder.strategy) | {"generation": {"min_new_tokens": 64}})
    steered = bench.responder.changed(strategy=strategy)
    for size in (1, 32):
        rivals = (
            lambda batch, own=own: seconds(lambda: own.reply(batch)) for own in (steered.changed(index=None), steered)
        )
        plain, times = in_turns([bench.unseen(size) for _ in range(bench.rounds)], *rivals)
        report(f"All the default steering, batch {size}", f"plain {usual(plain)}", spread(ratios(times, plain)))


def chat(bench):
    """Turns 2 and 20 have the same message."""

    def to_first_text(conversation, message):
        start, times = now(), []
        conversation.say(message, on_text=lambda _: times.append(now()))
        return times[0] - start

    early, late = [], []
    for _ in range(bench.rounds):
        conversation, messages = Conversation(bench.responder), bench.unseen(19, with_relatives=True)
        times = [to_first_text(conversation, message) for message in (*messages, messages[1])]
        early.append(times[1])
        late.append(times[19])
    report("First text of turn 20", usual(late), f"turn 2 {usual(early)}", spread(ratios(late, early)))


def rerank(bench):
    """Against the same steering eight times over: in stock `generate()`, and in the responder's quicker loop."""
    sampling = {"do_sample": True, "temperature": 0.8, "top_p": 0.9}
    together = bench.responder.changed(strategy=Strategy(sampling, samples=8, rerank="pmi"))
    single = bench.responder.changed(strategy=Strategy(sampling))

    def stock(one):
        chat = [{"role": "system", "content": DEFAULT_SYSTEM}, {"role": "user", "content": one[0]}]
        batch = single.tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        arguments = {**batch.to(single.model.device), "logits_processor": single.processors(one), "max_new_tokens": 64}
        torch.manual_seed(0)
        return [single.model.generate(**arguments, **single.strategy.arguments()) for _ in range(8)]

    times, *apart = in_turns(
        [bench.unseen(1) for _ in range(2 * bench.rounds)],
        lambda one: seconds(lambda: together.reply(one, seed=0)),
        lambda one: seconds(lambda: stock(one)),
        lambda one: seconds(lambda: [single.reply(one, seed=seed) for seed in range(8)]),
    )
    for name, own in zip(("generate()", "Responder.reply"), apart, strict=True):
        report("8 candidates, reranked", usual(times), f"8 of {name} {usual(own)}", spread(ratios(own, times)))


def strategies(bench):
    utterances, short = bench.unseen(8), bench.responder.changed(max_new_tokens=24)
    names = ("greedy", "beam-sampling", "diverse-beam", "beam-rerank", "mmi-bidi")
    times = {name: seconds(partial(short.changed(strategy=name).reply, utterances)) for name in names}
    report("8 utterances, 24 tokens", *(f"{name} {time:.1f} s" for name, time in times.items()))
