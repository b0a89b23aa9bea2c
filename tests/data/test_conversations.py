import json

import pytest

from hf_relatedness import Dialogues
from hf_relatedness.base.errors import LONGEST_TEXT, InputError
from hf_relatedness.data.turns import Exchange

ROLES = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}


def messages(*texts):
    """A text's first letter is its role."""
    return [{"role": ROLES[text[0]], "content": text} for text in texts]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"messages": messages("u1")}, Exchange("u1")),
        ({"messages": messages("u1", "a1", "u2")}, Exchange("u2", history=("u1", "a1"))),
        ({"messages": messages("s", "u1", "t", "a1", "u2", "a2")}, Exchange("u2", "a2", None, ("u1", "a1"), "s")),
        ({"messages": messages("a0", "u1", "u2")}, Exchange("u1 u2", history=("", "a0"))),
        ({"dialog": ["one", "two", "three", "four"]}, Exchange("three", "four", history=("one", "two"))),
        ({"prompt": messages("u1", "a1", "u2"), "completion": "a2"}, Exchange("u2", "a2", history=("u1", "a1"))),
        ({"history": ["u1", "a1"], "utterance": "u2", "response": "a2"}, Exchange("u2", "a2", history=("u1", "a1"))),
        ({"history": [["u1", "a1"]], "instruction": "u2"}, Exchange("u2", history=("u1", "a1"))),
        ({"history": messages("s", "u1", "a1"), "utterance": "u2"}, Exchange("u2", history=("u1", "a1"))),
        ({"utterance": "u1", "response": "a1"}, Exchange("u1", "a1")),
    ],
)
def test_a_record_is_one_conversation(record, expected):
    assert list(Dialogues([record, record]).conversations()) == [expected] * 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("turns.csv", "dialogue,speaker,utterance\n1,Ann,a\n1,Bob,b\n1,Ann,c\n2,Bob,d\n2,Ann,e\n"),
        ("marked.txt", "a __eou__ b __eou__ c __eou__\nd __eou__ e __eou__\n"),
        ("script.txt", "Ann: a\nBob: b\nAnn: c\n\nBob: d\nAnn: e\n"),
        ("cells.csv", 'history,utterance,response\n"[""a"", ""b""]",c,\n,d,e\n'),
    ],
)
def test_other_layouts_keep_their_conversations(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    found = [(own.history, own.utterance, own.response or None) for own in Dialogues(tmp_path / name).conversations()]
    assert found == [(("a", "b"), "c", None), ((), "d", "e")]


def test_a_conversation_with_no_user_is_skipped_and_counted():
    source = Dialogues([{"messages": messages(*texts)} for texts in (["s"], ["a0"], ["u1"])])
    assert list(source.conversations()) == [Exchange("u1")]
    assert source.summary == "Read 1 conversation from the data (dialogues). Skipped 2 with no message of the user's."


@pytest.mark.parametrize(
    ("history", "cause"),
    [(["u1"], "line 1: the history must be a list"), (["u" * (LONGEST_TEXT + 1), "a"], "longer")],
    ids=["odd", "long"],
)
def test_a_bad_history_is_refused(tmp_path, history, cause):
    (tmp_path / "in.jsonl").write_text(json.dumps({"history": history, "utterance": "u2"}))
    with pytest.raises(InputError, match=cause):
        list(Dialogues(tmp_path / "in.jsonl").conversations())
