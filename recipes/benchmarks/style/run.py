"""Style and relevance of a pretrained chat model, replying to general chat, before and after `train_style`."""

import argparse
import sys
from functools import cache
from pathlib import Path

from hf_relatedness import Responder, Scorer, StyleSettings, train_style
from hf_relatedness.base import terminal, text_tables
from hf_relatedness.data.speaker import read_speaker

sys.path.append(str(Path(__file__).parents[2]))
from scored_styles import HEADER, NAMES, about, cells, drawn, kept, utterances

TOKENS = 48
PLAIN_LORA = StyleSettings(cues=False, words=0, epochs=1, scale=1)


def persona(name, lines):
    examples = "\n".join(f"- {line}" for line in [line for line in lines if 40 < len(line) < 160][:5])
    return f"You are {name}. Reply in a sentence or two, in the manner of these lines of yours:\n{examples}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, nargs="+", required=True, help="general chat, with splits")
    parser.add_argument("--styles", nargs="+", required=True, metavar="CORPUS:SPEAKER:PAIRS")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the models and replies")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=400, help="utterances, of all corpora together")
    parser.add_argument("--baselines", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    work, corpora = arguments.work, arguments.corpora
    pools = [utterances(corpus, arguments.split, 1_000 // len(corpora)) for corpus in corpora]
    asked = [utterance for pool in pools for utterance in pool[: arguments.count // len(corpora)]]
    others = [utterance for corpus in corpora for utterance in utterances(corpus, "valid", 1_000)[-150:]]

    def replies(name, model, texts=asked, **options):
        def make():
            shared = {"dtype": "bfloat16", "max_new_tokens": TOKENS, "batch_size": 100}
            return Responder.from_pretrained(model(), **shared, **options).reply(texts)

        return kept(work / f"{name}.{arguments.split}.{len(texts)}.json", make)

    def base():
        return arguments.model

    def trained(name, pairs, settings=None):
        @cache
        def folder():
            if not (work / name / "style.json").exists():
                train_style(arguments.model, pairs, work / name, settings, compare=False)
            return work / name

        return folder

    unstyled = replies("others", base, others, plain=True)
    rows, notes = [["Style", "System", *HEADER]], []
    for place, style in enumerate(arguments.styles):
        corpus, speaker, count = style.rsplit(":", 2)
        speech = read_speaker(corpus, speaker)
        pairs = drawn(speech.pairs, int(count))
        name, lines = f"{speaker.lower()}-{len(pairs)}", [line for _, line in pairs]
        default = trained(name, pairs)
        systems = {"base": replies("base", base, plain=True), "default": replies(name, default)}
        if arguments.baselines:
            systems["default, unsteered"] = replies(f"{name}-plain", default, plain=True)
            systems["persona prompt"] = replies(f"{speaker}-persona", base, plain=True, system=persona(speaker, lines))
        if arguments.baselines and not place:
            lora = trained(f"{name}-lora", pairs, PLAIN_LORA)
            systems["plain LoRA"] = replies(f"{name}-lora", lora, plain=True, strategy="greedy")
            systems["base, steered"] = replies("base-steered", base)
        pool = [utterance for own in pools for utterance in own]
        scorer = Scorer(NAMES, language="en", pool=pool, style_lines=speech.lines, other_lines=unstyled)
        statistics, _ = scorer.statistics(systems, asked, None, NAMES)
        title = f"{speaker.title()}, {len(pairs):,}"
        rows += [[title, system, *cells(own, statistics["base"])] for system, own in statistics.items()]
        notes.append(about(title, speech.lines, "en", statistics["base"]))
    print(text_tables.markdown(rows), "", *notes, sep="\n")


if __name__ == "__main__":
    terminal.quiet_libraries()
    main()
