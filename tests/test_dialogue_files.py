import gzip

import datasets
import pytest

from hf_relatedness import InputError
from hf_relatedness.data.dialogue import read_exchanges, read_pairs

PAIRS = [("Hi, you", "NA"), ('Say "007"\nnow', "猫")]
JSON_LINES = '{"utterance": "Hi, you", "response": "NA"}\n{"utterance": "Say \\"007\\"\\nnow", "response": "猫"}\n'
CSV = 'utterance,response\n"Hi, you",NA\n"Say ""007""\nnow",猫\n'


def write(tmp_path, name, content):
    content = content.encode() if isinstance(content, str) else content
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", JSON_LINES),
        ("a.txt", JSON_LINES),
        ("a.JSONL.gz", gzip.compress(JSON_LINES.encode())),
        ("a.jsonl", "\ufeff\n" + JSON_LINES.replace("utterance", "Prompt").replace("response", "completion") + "\n"),
        ("a.csv", CSV),
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", 'Our chats;;\n\nid; Response ;UTTERANCE\n1;NA;Hi, you\n;;\n2;猫;"Say ""007""\nnow"'),
        ("a.tsv", 'utterance\tresponse\nHi, you\tNA\n"Say ""007""\nnow"\t猫\n'),
    ],
)
def test_ordinary_variants_give_the_same_pairs(tmp_path, name, content):
    assert list(read_pairs(write(tmp_path, name, content))) == PAIRS


def test_python_objects_give_the_same_pairs():
    records = [{"utterance": utterance, "response": response, "id": 1} for utterance, response in PAIRS]
    for source in (PAIRS, iter(PAIRS), records, datasets.Dataset.from_list(records)):
        assert list(read_pairs(source)) == PAIRS


def test_plain_lines_are_utterances(tmp_path):
    assert list(read_exchanges(write(tmp_path, "a.txt", "Hi, you\n\nnull\n"))) == [("Hi, you", None), ("null", None)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", JSON_LINES + '{"utterance": "cut', "line 3: not valid JSON"),
        ("a.jsonl", '{"text": "Hi"}', "line 1: no utterance .*'text'"),
        ("a.jsonl", '{"utterance": 7, "response": "x"}', "line 1: the utterance must be text"),
        ("a.jsonl", '{"utterance": "\\ud83d", "response": "x"}', "line 1: .*surrogate"),
        ("a.jsonl", "[1]", "one JSON object a line"),
        ("a.csv", "a,b\n1,2\n", "no header line that names utterance"),
        ("a.csv", "utterance,response\nHi, you,NA\n", "line 2: more than 2 columns"),
        ("a.csv", 'utterance,response\n"Hi,NA\n', "line 2: unexpected end"),
        ("a.csv", CSV.encode("shift_jis"), "not UTF-8"),
        ("a.csv", "utterance,response\n".encode("utf-16-le"), "not UTF-8"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())[:-10], "not a whole gzip file"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        list(read_pairs(write(tmp_path, name, content)))


def test_two_letter_texts_are_not_taken_for_pairs():
    with pytest.raises(InputError, match="pair 1: expected"):
        list(read_pairs(["hi", "ok"]))
