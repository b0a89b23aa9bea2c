"""Our word-based metrics, less METEOR, against sacrebleu, rouge-score and NLTK on BLEU, ROUGE-L and NIST alone.

Needs `pip install rouge-score`. Each utterance gets the next pair's response as its reply. The peers get their
text already split into words, outside the clock, and sacrebleu computes both orders in one pass.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import sacrebleu
from nltk.translate.nist_score import corpus_nist
from rouge_score.rouge_scorer import RougeScorer

import hf_relatedness
from hf_relatedness import RelatednessIndex, Scorer
from hf_relatedness.data.dialogue import read_pairs
from hf_relatedness.metrics.names import METRICS, NEED_MODELS
from hf_relatedness.text.words import split

NAMES = [name for name in METRICS if name not in NEED_MODELS and name != "meteor"]
MODULES = ["Length", "Distinct", "Bleu", "RougeL", "Nist", "SentencePMI", "RelatedEntities", "Echo", "Repeats"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--index", required=True, help="an index from a corpus and a graph, for PMI and ENT")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    pairs = list(islice(read_pairs(arguments.corpus), arguments.count + 1))
    (utterances, references), replies = zip(*pairs[:-1], strict=True), [response for _, response in pairs[1:]]
    words = [[split(text, "en") for text in texts] for texts in (replies, references)]
    joined = [list(map(" ".join, side)) for side in words]
    columns = {"predictions": replies, "utterances": utterances, "references": references}
    classes = [getattr(hf_relatedness, name) for name in MODULES]

    def peers():
        rouge = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=str.split))
        return {
            "bleu-2": sacrebleu.BLEU(tokenize="none", max_ngram_order=2).corpus_score(joined[0], [joined[1]]).score,
            "rouge-l": 100
            * statistics.fmean(rouge.score(*pair)["rougeL"].fmeasure for pair in zip(*joined, strict=True)),
            "nist": corpus_nist([[reference] for reference in words[1]], words[0]),
        }

    def scorer():
        return (
            Scorer(NAMES, index=arguments.index, words_only=True)
            .compare({"": replies}, utterances, references)
            .scores[""]
        )

    def modules():
        index = RelatednessIndex.from_pretrained(arguments.index)
        results = [
            module.compute(**{name: columns[name] for name in module.features})
            for module in (c(index=index) for c in classes)
        ]
        return {name: value for result in results for name, value in result.items()}

    def command():
        flags = ["--index", arguments.index, "--metrics", ",".join(NAMES), "--words-only", "--json"]
        done = subprocess.run(
            [sys.executable, "-m", "hf_relatedness", "evaluate", file.name, *flags], capture_output=True, check=True
        )
        return json.loads(done.stdout)[file.name]

    runs = {"peers": peers, "Scorer": scorer, "evaluate modules": modules, "command": command}
    seconds, scores = {name: [] for name in runs}, {}
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for row in zip(replies, utterances, references, strict=True):
            print(json.dumps(dict(zip(("reply", "utterance", "response"), row, strict=True))), file=file, flush=True)
        for _ in range(arguments.rounds):
            for name, run in runs.items():
                began = time.perf_counter()
                scores[name] = run()
                seconds[name].append(time.perf_counter() - began)
    for name, times in seconds.items():
        ratios = [theirs / ours for theirs, ours in zip(seconds["peers"], times, strict=True)]
        gap = max(abs(scores[name][metric] - value) for metric, value in scores["peers"].items())
        print(
            f"{name}: {statistics.median(times):.2f} s, {statistics.median(ratios):.1f}× "
            f"({min(ratios):.1f} to {max(ratios):.1f}); largest difference from the peers {gap:.0e}"
        )


if __name__ == "__main__":
    main()
