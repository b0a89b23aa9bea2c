"""Conversations of ten turns, plain and steered, with a count of the turns in which something comes back.

An opening is a reply's first three words. A sentence has three words or more, and comes back if nine tenths of its
letters do. Each system's replies are kept in --work, in a file for `hf-relatedness evaluate`.
"""

import argparse
import json
import re
from pathlib import Path

from rapidfuzz import fuzz

from hf_relatedness import Request, Responder
from hf_relatedness.base import terminal, text_tables


def chatted(responder, scripts):
    chats = [[] for _ in scripts]
    for messages in zip(*scripts, strict=True):
        replies = responder.answer([Request([*chat, said]) for chat, said in zip(chats, messages, strict=True)])
        chats = [[*chat, said, reply.text] for chat, said, reply in zip(chats, messages, replies, strict=True)]
    return [
        {"history": chat[:at], "utterance": chat[at], "reply": chat[at + 1]}
        for chat in chats
        for at in range(0, len(chat), 2)
    ]


def opening(text):
    return re.findall(r"[\w']+", text.lower())[:3]


def sentences(text):
    return [own.strip() for own in re.findall(r"[^.!?]+[.!?]?", text.lower()) if len(own.split()) >= 3]


def returns(row):
    """Whether its opening, a question and any sentence were in an earlier reply."""
    earlier = row["history"][1::2]
    said = [sentence for turn in earlier for sentence in sentences(turn)]
    again = [new for new in sentences(row["reply"]) if any(fuzz.ratio(new, old) >= 90 for old in said)]
    return opening(row["reply"]) in map(opening, earlier), any(own.endswith("?") for own in again), bool(again)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="a user's messages on each line, with ' | ' between them")
    parser.add_argument("--model")
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_args()
    terminal.quiet_libraries()
    scripts = [line.split(" | ") for line in arguments.file.read_text(encoding="utf-8").splitlines()]
    steered, table = Responder.from_pretrained(arguments.model), [["", "Replies", "Opening", "Question", "Sentence"]]
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name, responder in {"plain": steered.changed(index=None), "steered": steered}.items():
        if not (path := arguments.work / f"{name}.jsonl").exists():
            path.write_text("".join(f"{json.dumps(row)}\n" for row in chatted(responder, scripts)), encoding="utf-8")
        found = [returns(json.loads(line)) for line in path.read_text(encoding="utf-8").splitlines()]
        table.append([name, str(len(found)), *(str(sum(column)) for column in zip(*found, strict=True))])
    print(text_tables.markdown(table))


if __name__ == "__main__":
    main()
