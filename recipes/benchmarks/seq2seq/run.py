"""The seq2seq beside eole and JoeyNMT, at the size of Aso et al. with 30,000 words, on the CPU.

All three get the same pairs and the same tokens. Each peer's settings are tried first, and its fastest are kept.
The peers get an allocator setting that spares them paging in large tensors; this package does not.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
from itertools import chain
from pathlib import Path

import torch
import worker

from hf_relatedness import RelatednessIndex, WordTokenizer
from hf_relatedness.data.dialogue import read_pairs
from hf_relatedness.models.loading import has_bfloat16
from hf_relatedness.seq2seq.training.encoded_pairs import EncodedPairs, LengthBuckets

HERE = Path(__file__).parent
OURS = "hf_relatedness"
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
TRIAL_STEPS = 40
HAS_BFLOAT16 = has_bfloat16(torch.device("cpu"))  # emulated, a trial of it would take hours
HALVES = (False, True) if HAS_BFLOAT16 else (False,)
DTYPES = ["bf16" if half else "fp32" for half in HALVES]
TRAINING = {
    "eole": [
        *({"compute_dtype": dtype} for dtype in DTYPES),
        *[{"compute_dtype": "bf16", "use_amp": False}] * HAS_BFLOAT16,
        {"compute_dtype": DTYPES[-1], "torch_compile": True},
    ],
    "joeynmt": [{"bfloat16": half} for half in HALVES],
}
DECODING = {
    "eole": [{"compute_dtype": dtype, "batch_size": size} for dtype in DTYPES for size in (32, 128, 500)],
    "joeynmt": [{"bfloat16": half, "batch_size": size} for half in HALVES for size in (32, 128)],
}


def install_peers(folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for wanted in (["torch==2.13.0"], ["-r", HERE / "peers.txt"], ["--no-deps", "eole==0.6.4", "joeynmt==2.3.0"]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        (folder / "installed").touch()
    return python


def prepare(arguments: argparse.Namespace) -> None:
    """Each set as text for this package, and as numbered words for the peers."""
    folder, corpus = arguments.work, list(read_pairs(arguments.corpus))
    tokenizer = WordTokenizer.train(list(chain.from_iterable(corpus)))
    tokenizer.save_pretrained(folder / "tokenizer")
    words = [f"w{token}" for token in range(len(tokenizer))]
    words[tokenizer.unk_token_id] = "<unk>"
    (folder / "vocabulary.txt").write_text("".join(f"{word}\n" for word in words[len(tokenizer.all_special_ids) :]))
    RelatednessIndex.from_corpus(corpus, arguments.graph).save_pretrained(folder / "index", overwrite=True)

    def write(name: str, pairs: list[tuple[str, str]], count: int) -> None:
        lengths = EncodedPairs(pairs, tokenizer, worker.MAX_LENGTH)
        usable = (
            (lengths.lengths <= worker.MAX_LENGTH) & (lengths.utterances.lengths > 1) & (lengths.responses.lengths > 1)
        )
        rows = random.Random(0).sample(usable.nonzero()[0].tolist(), count)
        if name != "test":
            rows = [rows[place] for place in LengthBuckets(lengths.lengths[rows], worker.BATCH, seed=0)]
        records = ({"utterance": pairs[row][0], "response": pairs[row][1]} for row in rows)
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        for side, suffix in enumerate(("src", "trg")):
            sentences = tokenizer.encode_in_bulk(pairs[row][side] for row in rows)
            lines = (" ".join(words[token] for token in ids[:-1]) + "\n" for ids in sentences)
            (folder / f"{name}.{suffix}").write_text("".join(lines))

    drawn = random.Random(0).sample(corpus, min(len(corpus), 2 * arguments.steps * worker.BATCH))
    write("train", drawn, arguments.steps * worker.BATCH)
    write("trial", drawn, TRIAL_STEPS * worker.BATCH)
    write("valid", list(read_pairs(arguments.valid)), 2_000)
    write("few", list(read_pairs(arguments.valid)), worker.BATCH)
    write("test", list(read_pairs(arguments.test)), 1_001)  # one is for warming up


class Bench:
    def __init__(self, folder: Path, peers_python: Path) -> None:
        self._folder = folder
        self._peers_python = peers_python

    def run(self, toolkit: str, settings: dict, model: str = "model", **task) -> dict:
        """One task in a process of its own. A setting that the toolkit cannot run has speed 0."""
        toolkit = toolkit.split()[0]
        python, environment = (sys.executable, {}) if toolkit == OURS else (self._peers_python, ALLOCATOR)
        described = json.dumps(
            {"folder": str(self._folder), "model": f"{toolkit}-{model}", "settings": settings, **task}
        )
        with (self._folder / f"{toolkit}.log").open("a") as log:
            command = [python, HERE / f"with_{toolkit}.py", described]
            process = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
        result = {"speed": 0} if status else json.loads((self._folder / "result.json").read_text())
        if task["job"] == "train":  # a child's peak starts at this process's, which decoding does not pass
            result["gigabytes"] = usage.ru_maxrss * 1024 / 1e9
        print(f"  {toolkit} {task} {settings}: {result}", file=sys.stderr, flush=True)
        return result

    def fastest(self, candidates: dict[str, list[dict]], **task) -> dict[str, dict]:
        return {
            toolkit: max(choices, key=lambda settings: self.run(toolkit, settings, **task)["speed"])
            for toolkit, choices in candidates.items()
        }

    def compare(self, title: str, chosen: dict[str, dict], rounds: int, **task) -> None:
        runs = [
            {toolkit: self.run(toolkit, settings, **task) for toolkit, settings in chosen.items()}
            for _ in range(rounds)
        ]
        if not all(result["speed"] for run in runs for result in run.values()):
            sys.exit(f"a run failed; see the logs in {self._folder}")
        print(f"\n{title}")
        for toolkit, settings in chosen.items():
            medians = {name: statistics.median(run[toolkit][name] for run in runs) for name in runs[0][toolkit]}
            print(f"  {toolkit}: {', '.join(f'{name} {value:,.2f}' for name, value in medians.items())}  {settings}")
        for ours in (name for name in chosen if name not in TRAINING):
            ratios = [run[ours]["speed"] / max(run[peer]["speed"] for peer in TRAINING) for run in runs]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(f"  {ours}: {statistics.median(ratios):.2f}× the faster peer ({spread})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--corpus", "--valid", "--test", "--graph"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the peers, the data and the models")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3, help="of decoding; training runs once")
    parser.add_argument("--beams", type=int, nargs="*", default=[1, 5], help="with no value, decoding is left out")
    arguments = parser.parse_args()
    arguments.work = arguments.work.resolve()
    arguments.work.mkdir(parents=True, exist_ok=True)

    bench = Bench(arguments.work, install_peers(arguments.work / "peers"))
    prepare(arguments)
    best = bench.fastest(TRAINING, model="trial", job="train", pairs="trial", valid="few", steps=TRIAL_STEPS)
    task = {"job": "train", "pairs": "train", "valid": "valid", "steps": arguments.steps}
    bench.compare("Training, target tokens a second", best | {OURS: {}}, 1, **task)
    for beams in arguments.beams:
        task = {"job": "decode", "beams": beams}
        best = bench.fastest(DECODING, **task)
        ours = {OURS: {}} | ({f"{OURS} bfloat16": {"dtype": "bfloat16"}} if HAS_BFLOAT16 else {})
        bench.compare(f"Decoding with {beams} beam(s), replies a second", best | ours, arguments.rounds, **task)


if __name__ == "__main__":
    main()
