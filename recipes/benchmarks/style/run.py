"""Unsteered replies of a style, of its base model, and of that model under a persona prompt with example lines.

Each system's replies are kept in --work, in a file for `hf-relatedness evaluate --sheet`. Where a message has a right
answer after a tab, that follows it there, for the raters.
"""

import argparse
import json
import random
from functools import cache
from pathlib import Path

from hf_relatedness import Responder
from hf_relatedness.base import terminal
from hf_relatedness.base.versioned import read_object
from hf_relatedness.data.character_card import read_card
from hf_relatedness.data.speaker import read_speaker
from hf_relatedness.models.saved_style import base_of
from hf_relatedness.tokens.prompts import OWN_SYSTEM


def persona(arguments):
    """All that the style's own prompt says, and five of the speaker's lines."""
    lines = read_card(arguments.card).lines if arguments.card else read_speaker(arguments.corpus).lines
    lines = [line for line in lines if 40 < len(line) < 160]
    examples = "\n".join(f"- {line}" for line in random.Random(0).sample(lines, min(5, len(lines))))
    told = read_object(arguments.style / "tokenizer_config.json")[OWN_SYSTEM]
    return f"{told}\nStay in character. Reply in a sentence or two, in the manner of these lines of yours:\n{examples}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("style", type=Path)
    parser.add_argument("--messages", type=Path, nargs="+", required=True, help="files with one on each line")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--corpus", type=Path, help="the style's, with one speaker")
    source.add_argument("--card", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--quantize", help="such as Q4_K_M, to run them all on llama.cpp")
    parser.add_argument("--systems", nargs="+", default=["style", "persona", "base"])
    arguments = parser.parse_args()
    terminal.quiet_libraries()

    @cache
    def loaded(name):
        name += f":{arguments.quantize}" if arguments.quantize else ""
        return Responder.from_pretrained(name, plain=True, strategy="greedy")

    base = base_of(str(arguments.style))
    systems = {"style": (str(arguments.style), None), "persona": (base, persona(arguments)), "base": (base, None)}
    for name in arguments.systems:
        for messages in arguments.messages:
            if not (path := arguments.work / messages.stem / f"{name}.jsonl").exists():
                rows = [line.partition("\t") for line in messages.read_text(encoding="utf-8").splitlines()]
                model, system = systems[name]
                replies = loaded(model).changed(system=system).reply([asked for asked, _, _ in rows])
                shown = [asked + f" [right answer: {answer}]" * bool(answer) for asked, _, answer in rows]
                found = ({"utterance": asked, "reply": reply} for asked, reply in zip(shown, replies, strict=True))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("".join(f"{json.dumps(row)}\n" for row in found), encoding="utf-8")


if __name__ == "__main__":
    main()
