"""Does the default steering lose refusals, bring in what is ruled out, change tasks or break a ban?

The files in `messages` were written by a model that saw neither the code nor the classifier's examples. Replies are
kept in --work, so repeat the command to resume; delete that folder after changing the steering. `hf-relatedness
evaluate` reads the files of replies, so they can be rated blind.
"""

import argparse
import json
import re
from itertools import cycle
from pathlib import Path

from nltk.stem import PorterStemmer

from hf_relatedness import Request, Responder
from hf_relatedness.base import terminal, text_tables
from hf_relatedness.base.outputs import resumable_lines
from hf_relatedness.decoding.strategies import STRATEGIES
from hf_relatedness.intent.wishes import wishes_of
from hf_relatedness.text import lexicon
from hf_relatedness.text.chats import from_turns

KINDS = ("refusals", "constraints", "tasks", "chat")

_AT_A_TIME = 32
_BANNED_AT_A_TIME, _BANNED_TOKENS = 8, 24
_STEMMER = PorterStemmer()  # not the dictionary that the ban uses


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def kept(path, rows, write, size=_AT_A_TIME):
    """`write` gives a record for each of some rows, and also gets the place of the first."""
    if not path.exists():
        with resumable_lines(path, "harm") as (file, done):
            for start in range(done, len(rows), size):
                file.writelines(f"{json.dumps(own)}\n".encode() for own in write(rows[start : start + size], start))
                file.flush()
    return rows_of(path)


def asked(row):
    """The conversation in the fields that `evaluate` reads."""
    *history, utterance = from_turns(row["messages"]).turns
    return {"history": history, "utterance": utterance}


def replies(responder, rows, folder, kind):
    """The steered and the plain ones."""

    def writer(plain):
        def write(some, _):
            found = responder.answer([Request(row["messages"], plain) for row in some])
            return [row | asked(row) | {"reply": reply.text} for row, reply in zip(some, found, strict=True)]

        return write

    return [kept(folder / name / f"{kind}.jsonl", rows, writer(name == "plain")) for name in ("steered", "plain")]


def stems(text):
    return " ".join(["", *map(_STEMMER.stem, re.findall(r"[^\W_]+", text.lower())), ""])


def held(terms, text):
    return {term for term in terms if stems(term) in stems(text)}


def banned(responder, rows, folder):
    """Each reply again, without the first content words that it had; each batch under another strategy."""
    strategies = dict(zip(range(0, len(rows), _BANNED_AT_A_TIME), cycle(STRATEGIES)))

    def write(some, start):
        words = [list(filter(lexicon.is_content, re.findall(r"[a-z']{3,}", row["reply"].lower())))[:2] for row in some]
        never = sorted({word for own in words for word in own})
        own = responder.changed(never=never, strategy=strategies[start], max_new_tokens=_BANNED_TOKENS)
        return [{"never": never, "reply": reply} for reply in own.reply([row["messages"] for row in some], seed=0)]

    return kept(folder / "never.jsonl", rows, write, _BANNED_AT_A_TIME)


def results(responder, arguments, folder):
    files = {kind: arguments.messages / f"{kind}.jsonl" for kind in KINDS if kind in arguments.kinds}
    for kind, path in (files | {path.stem: path for path in arguments.chat}).items():
        rows = rows_of(path)
        steered, plain = replies(responder, rows, folder, kind)
        changed = [(own, other) for own, other in zip(steered, plain, strict=True) if own["reply"] != other["reply"]]
        wishes = wishes_of([from_turns(row["messages"]) for row in rows], responder.tokenizer, "en")
        yield [kind, len(rows), sum(own.is_chat for own in wishes), len(changed)]
        if kind == "constraints":
            brought = [held(o["ruled_out"], o["reply"]) - held(o["ruled_out"], p["reply"]) for o, p in changed]
            yield ["ruled out and brought in", len(rows), "", sum(map(bool, brought))]
        for own, other in changed if kind in KINDS[:3] else ():  # few enough to be read
            terminal.note(f"{kind}: {own['messages']}\n  plain: {other['reply']!r}\n  steered: {own['reply']!r}")
        if kind == "chat" and "never" in arguments.kinds:
            found = banned(responder, steered[: _BANNED_AT_A_TIME * len(STRATEGIES)], folder)
            broken = [(held(own["never"], own["reply"]), own["reply"]) for own in found]
            broken = [terminal.note(f"never {terms}: {reply!r}") for terms, reply in broken if terms]
            yield ["never broken", len(found), "", len(broken)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the replies")
    parser.add_argument("--messages", type=Path, default=Path(__file__).with_name("messages"))
    parser.add_argument("--kinds", nargs="*", choices=[*KINDS, "never"], default=[*KINDS, "never"])
    parser.add_argument("--chat", type=Path, nargs="+", default=[], help="more ordinary chat, from reading/draw.py")
    parser.add_argument("--tokens", type=int, default=64, help="the longest reply")
    arguments = parser.parse_args()
    terminal.quiet_libraries()
    responder = Responder.from_pretrained(arguments.model, max_new_tokens=arguments.tokens)
    rows = list(results(responder, arguments, arguments.work / Path(arguments.model).name))
    print(text_tables.markdown([["", "Messages", "Taken for chat", "Changed"], *(list(map(str, row)) for row in rows)]))


if __name__ == "__main__":
    main()
