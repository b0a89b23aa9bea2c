"""Every speed benchmark, or the named ones. Rivals take turns, and each ratio is a median with its range.

Without files it makes up its inputs. docs/benchmarks.md says where to get the real ones.
"""

import argparse
import random
import warnings
from functools import cached_property
from itertools import islice
from pathlib import Path

import accelerator
import engines
import indexes
import made_up
import processors
import replies
import server
import start_up
import toolkits
import torch

from hf_relatedness import Dialogues, LanguageWarning, Responder
from hf_relatedness.base import terminal

ON_A_GPU = [accelerator.gpu_enhancer, accelerator.gpu_training]
ON_REQUEST = [engines.strengths, engines.llama_cpp, engines.vllm, engines.agreement]
BENCHMARKS = [
    *(start_up.start_up, processors.enhancer, processors.many_words, processors.anti_lm),
    *(replies.reply, replies.whole_steering, replies.chat, replies.rerank, replies.strategies, server.serve),
    *(indexes.index, indexes.large_index, indexes.conceptnet, toolkits.scoring, toolkits.style, toolkits.seq2seq),
]


class Bench:
    """What the benchmarks share, each part made when it is first needed."""

    def __init__(self, arguments):
        self._given = arguments
        self.model, self.speaker, self.work = arguments.model, arguments.speaker, arguments.work.resolve()
        self.rounds, self.few_rounds = arguments.rounds, max(1, arguments.rounds - 1)  # the latter for the longest
        self.quantize, self.dtype = arguments.quantize, arguments.dtype
        self.work.mkdir(parents=True, exist_ok=True)

    def kept(self, name, make):
        if not (path := self.work / name).exists():
            make(self.work / f"unfinished-{name}").rename(path)
        return path

    @cached_property
    def input(self):
        return self._given.input or self.kept("input.jsonl.gz", lambda path: made_up.corpus(path, 6_500))

    @cached_property
    def corpus(self):
        return self._given.corpus or self.kept("corpus.jsonl.gz", lambda path: made_up.corpus(path, 335_000))

    @cached_property
    def graph(self):
        return self._given.graph or self.kept("graph.tsv", made_up.graph)

    @cached_property
    def responder(self):
        responder = Responder.from_pretrained(self.model, strategy="light-antilm")
        responder.changed(max_new_tokens=2).reply(["My laptop died again."])
        return responder

    @cached_property
    def _utterances(self):
        pool = list(dict.fromkeys(exchange.utterance for exchange in Dialogues(self.input).exchanges()))
        return iter(random.Random(0).sample(pool, len(pool)))

    def unseen(self, count, with_relatives=False):
        """Utterances that no run has had. One with no related words costs nothing to steer."""
        fitting = (own for own in self._utterances if not with_relatives or self.responder.index.related(own, 1))
        return list(islice(fitting, count))


def main():
    known = {benchmark.__name__: benchmark for benchmark in BENCHMARKS + ON_A_GPU + ON_REQUEST}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument("--input", type=Path, help="4,000 pairs or more, to reply to")
    parser.add_argument("--corpus", type=Path, help="JSON Lines with utterance and response")
    parser.add_argument("--graph", type=Path, help="head, relation and tail, between tabs")
    parser.add_argument("--speaker", type=Path, help="one speaker's pairs")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--quantize", default="q8_0", help="for llama.cpp and Ollama")
    parser.add_argument("--dtype", default="auto", help="for vLLM")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path("bench"), help="for peers and made-up files")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - known.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    terminal.quiet_libraries()
    warnings.simplefilter("ignore", LanguageWarning)  # made-up utterances
    bench = Bench(arguments)
    for benchmark in [known[name] for name in arguments.names] or BENCHMARKS + ON_A_GPU * torch.cuda.is_available():
        benchmark(bench)


if __name__ == "__main__":
    main()
