import json
from dataclasses import asdict
from pathlib import Path

import pytest

from hf_relatedness import Responder

CHATS = [
    [("user", "my guitar")],
    [("system", "the sea"), ("user", "my dog"), ("assistant", "the cat"), ("user", "my guitar")],
    [("user", "my laptop"), ("assistant", "the cat"), ("user", "my guitar"), ("assistant", "a song")],
]
MESSAGES = [[{"role": role, "content": text} for role, text in chat] for chat in CHATS]
REPLY = "reply --history --model model --index index --max-new-tokens 8 --alpha 20 --input in.jsonl --output out.jsonl"


@pytest.fixture
def run(run_beside_a_model):
    Path("in.jsonl").write_text("".join(json.dumps({"messages": own}) + "\n" for own in MESSAGES * 2))
    return run_beside_a_model


def test_each_conversation_gets_the_reply_and_the_reasons_that_python_gives(run):
    assert run(f"{REPLY} --explain") == (0, "", "Read 6 conversations from in.jsonl (JSON of dialogues).\n")
    responder = Responder.from_pretrained("model", "index", max_new_tokens=8, alpha=20)
    asked = [own[:3] if own[-1]["role"] == "assistant" else own for own in MESSAGES]
    replies = responder.reply(asked)
    more = [{}, {"history": ["my dog", "the cat"]}, {"history": ["my laptop", "the cat"], "response": "a song"}]
    expected = [
        own | {"utterance": "my guitar", "reply": reply, "boosted": list(map(asdict, responder.explain(chat, reply)))}
        for own, chat, reply in zip(more, asked, replies, strict=True)
    ]
    found = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert found == json.loads(json.dumps(expected * 2))
    assert len(set(replies)) > 1


def test_it_resumes_and_replaces_its_own_output(run, monkeypatch):
    run(f"{REPLY} --batch-size 1")
    whole, real, calls = Path("out.jsonl").read_text(), Responder.reply, iter(range(9))

    def stopping(*arguments, **keywords):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return real(*arguments, **keywords)

    monkeypatch.setattr(Responder, "reply", stopping)
    assert run(f"{REPLY} --batch-size 1")[0] != 0
    assert "Resuming after 4" in run(f"{REPLY} --batch-size 1")[2]
    assert Path("out.jsonl").read_text() == whole


def test_utterances_have_no_history(run):
    assert "give --input" in run("reply hello --history")[2]
