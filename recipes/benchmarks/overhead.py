"""What the enhancer adds to `generate()`, its construction included.

Every round has utterances that no round before had. Plain and steered runs alternate in order. Whole runs differ by
more than the enhancer costs, so the time spent inside it is also clocked directly.
"""

import argparse
import random
import statistics
import time
from pathlib import Path

import torch

from hf_relatedness import EntityEnhancer, RelatednessIndex, lexicon
from hf_relatedness.data.dialogue import read_exchanges
from hf_relatedness.pretrained import load_generator
from hf_relatedness.terminal import quiet_libraries


def now() -> float:
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


def run(model, tokenizer, index, utterances, tokens) -> tuple[float, float]:
    """Seconds in all, and seconds in the enhancer. With no index, there is no enhancer."""
    chats = [[{"role": "user", "content": utterance}] for utterance in utterances]
    batch = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")

    def clocked(input_ids, scores):
        nonlocal inside
        start = now()
        scores = enhancer(input_ids, scores)
        inside += now() - start
        return scores

    start = now()
    enhancer = EntityEnhancer(index, tokenizer, utterances) if index else None
    inside = now() - start
    processors = [clocked] if index else []
    model.generate(**batch.to(model.device), logits_processor=processors, min_new_tokens=tokens, max_new_tokens=tokens)
    return now() - start, inside


def made_up_utterances(count: int) -> list[str]:
    topics = iter(random.Random(0).sample(lexicon.commonest_content_words("en", 8_000), 2 * count))
    return [f"What do you think about {next(topics)} and {next(topics)}?" for _ in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--index", help="an index folder; else the default index")
    parser.add_argument("--input", type=Path, help="a file of utterances; else they are made up")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tokens", type=int, default=64)
    arguments = parser.parse_args()

    quiet_libraries()
    model, tokenizer = load_generator(arguments.model)
    tokenizer.padding_side = "left"
    index = RelatednessIndex.from_pretrained(arguments.index) if arguments.index else RelatednessIndex.from_encoder()
    pool = [row.utterance for row in read_exchanges(arguments.input)] if arguments.input else made_up_utterances(2_000)
    random.Random(0).shuffle(pool)
    unused = (utterance for utterance in pool if index.related(utterance, 1))  # the others would cost nothing

    _, first_use = run(model, tokenizer, index, [next(unused)], 2)
    print(f"{arguments.model} on {model.device}, {torch.get_num_threads()} threads, {arguments.tokens} tokens")
    print(f"Once for each tokenizer in a process: {first_use:.2f} s")
    for size in arguments.batches:
        plain, whole, direct = [], [], []
        for number in range(arguments.rounds):
            utterances = [next(unused) for _ in range(size)]
            order = [None, index] if number % 2 else [index, None]
            times = {which: run(model, tokenizer, which, utterances, arguments.tokens) for which in order}
            plain.append(times[None][0])
            whole.append(times[index][0] / plain[-1] - 1)
            direct.append(times[index][1] / plain[-1])
        print(
            f"batch {size}: plain {statistics.median(plain):.2f} s; whole run {spread(whole)}; inside {spread(direct)}"
        )


def spread(shares: list[float]) -> str:
    return f"{statistics.median(shares):+.1%} ({min(shares):+.1%} to {max(shares):+.1%})"


if __name__ == "__main__":
    main()
