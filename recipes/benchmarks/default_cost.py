"""What `Responder`'s whole default steering adds to its plain replies of 64 tokens.

Times are CPU seconds on one thread. Every round has new utterances, and the order within it alternates.
"""

import argparse
import random
import statistics
import time
from dataclasses import replace
from pathlib import Path

import torch

from hf_relatedness import Dialogues, Responder, terminal

TOKENS = 64


def seconds(responder, utterances):
    start = time.process_time()
    responder.reply(utterances)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, required=True, help="utterances")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    usual = Responder.from_pretrained(arguments.model, max_new_tokens=TOKENS)
    steered = usual.changed(strategy=replace(usual.strategy, generation={"min_new_tokens": TOKENS}))
    both = [steered.changed(index=None), steered]
    pool = list(dict.fromkeys(exchange.utterance for exchange in Dialogues(arguments.input).exchanges()))
    unused = iter(random.Random(0).sample(pool, len(pool)))
    usual.reply([next(unused)])
    for size in arguments.batches:
        ratios = []
        for number in range(arguments.rounds):
            utterances = [next(unused) for _ in range(size)]
            times = {responder: seconds(responder, utterances) for responder in both[:: (-1) ** number]}
            ratios.append(times[both[1]] / times[both[0]])
        print(f"batch {size}: {statistics.median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


if __name__ == "__main__":
    terminal.quiet_libraries()
    main()
