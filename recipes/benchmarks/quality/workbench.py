"""The utterances of the benchmark, and each system's replies to them, kept on disk so that a run can be resumed."""

import argparse
import hashlib
import json
import random
import time
from functools import cache, lru_cache
from pathlib import Path

import peers

from hf_relatedness import RelatednessIndex, Responder, Scorer
from hf_relatedness.base import terminal
from hf_relatedness.base.outputs import staged
from hf_relatedness.data.dialogue import read_exchanges
from hf_relatedness.models.loading import load_generator

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct", "google/flan-t5-base"]
POOL = 1_000


def parser_of(description, count):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpora", type=Path, nargs="+", required=True, help="folders with a valid* and a test* file")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the replies")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--index", help="an index folder, in place of the default index")
    parser.add_argument("--count", type=int, default=count, help="test utterances")
    parser.add_argument("--dtype", default="bfloat16")
    return parser


class Workbench:
    def __init__(self, arguments):
        self.arguments = arguments
        self.corpora = {folder.name: folder for folder in arguments.corpora}
        self.generator = lru_cache(1)(lambda name: load_generator(name, dtype=arguments.dtype))
        self.index = cache(lambda: RelatednessIndex.from_pretrained(arguments.index) if arguments.index else None)
        self.utterances = cache(self._utterances)
        self.scorer = lru_cache(4)(self._scorer)
        self.chosen = {}  # (model, peer) -> setting

    def _utterances(self, corpus, split):
        """Distinct, and in a fixed random order. Systems reply to the first of them; the rest fill the pool."""
        (path,) = self.corpora[corpus].glob(f"{split}*")
        utterances = list(dict.fromkeys(exchange.utterance for exchange in read_exchanges(path)))
        random.Random(0).shuffle(utterances)
        return utterances[:POOL]

    def replies(self, model, system, method, setting, utterances, tokens):
        """`method` is "plain", "steered", or a peer with its `setting`."""
        key = [model, system, method, setting, utterances, tokens, self.arguments.dtype]
        key += [self.arguments.index] * (method == "steered")
        digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]
        path = self.arguments.work / method.replace(" ", "-") / f"{Path(model).name}.{digest}.jsonl"
        if not path.exists():
            began = time.perf_counter()
            replies = self._responder(model, system, method, setting, tokens).reply(utterances, seed=0)
            rows = (
                {"utterance": utterance, "reply": reply} for utterance, reply in zip(utterances, replies, strict=True)
            )
            with staged(path) as draft:
                draft.write_text("".join(json.dumps(row) + "\n" for row in rows))
            terminal.note(f"{path}: {len(replies)} replies in {time.perf_counter() - began:.0f} s")
        return [json.loads(line)["reply"] for line in path.read_text().splitlines()]

    def best_setting(self, model, system, peer):
        """The peer's setting of highest on-topic rate over the validation utterances of all corpora."""
        if (model, peer) in self.chosen:
            return self.chosen[model, peer]
        totals = dict.fromkeys(peers.SETTINGS[peer], 0.0)
        for corpus in self.corpora:
            pool = self.utterances(corpus, "valid")
            asked = pool[: self.arguments.valid_count]
            systems = {s: self.replies(model, system, peer, s, asked, self.arguments.tokens) for s in totals}
            statistics, _ = self.scorer(model, tuple(pool)).statistics(systems, asked, None, ["on-topic"])
            totals = {setting: total + statistics[setting]["on-topic"].value for setting, total in totals.items()}
        return self.chosen.setdefault((model, peer), max(totals, key=totals.get))

    def _scorer(self, model, pool):
        return Scorer(["on-topic"], model=model, pool=pool, index=self.index(), dtype=self.arguments.dtype)

    def _responder(self, model, system, method, setting, tokens):
        shared = {"system": system, "max_new_tokens": tokens, "batch_size": 64}
        if method == "steered":
            return Responder(*self.generator(model), self.index() or RelatednessIndex.from_encoder(), **shared)
        if method == "plain":
            return Responder(*self.generator(model), None, **shared)
        return peers.responder_for(method, setting, *self.generator(model), **shared)
