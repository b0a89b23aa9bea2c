import bz2
import csv
import gzip
import io
import json
import lzma
from contextlib import suppress
from itertools import pairwise

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_relatedness import Dialogues, InputError
from hf_relatedness.data.dialogue import read_exchanges
from hf_relatedness.data.lines import LONGEST_RECORD
from hf_relatedness.data.speaker import read_speaker

PAIRS = [("Hi, you", "NA"), ('Say "007"\nnow', "猫")]
RECORDS = [{"utterance": utterance, "response": response, "id": 1} for utterance, response in PAIRS]
JSON_LINES = '{"utterance": "Hi, you", "response": "NA"}\n{"utterance": "Say \\"007\\"\\nnow", "response": "猫"}\n'
CSV = 'utterance,response\n"Hi, you",NA\n"Say ""007""\nnow",猫\n'


def write(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def lines_of(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


SAME_PAIRS = [
    ("a.jsonl", JSON_LINES),
    ("a.txt", JSON_LINES),
    ("a.json", JSON_LINES),
    ("a.json", json.dumps(RECORDS)),
    ("a.json", json.dumps({"version": 1, "data": RECORDS}, indent=2)),
    ("a.json", json.dumps(PAIRS)),
    ("a.jsonl", json.dumps(RECORDS, indent=2)),
    ("a.jsonl", lines_of(*PAIRS)),
    ("a.JSONL.gz", gzip.compress(JSON_LINES.encode())),
    ("a.jsonl.bz2", bz2.compress(JSON_LINES.encode())),
    ("a.csv.xz", lzma.compress(CSV.encode())),
    ("a.jsonl", "\ufeff\n" + JSON_LINES.replace("utterance", "Prompt").replace("response", "completion") + "\n"),
    ("a.jsonl", lines_of(*({"prompt": f"{utterance} ->", "completion": f" {reply}\n"} for utterance, reply in PAIRS))),
    ("a.csv", CSV),
    ("a.csv", f"```csv\n{CSV}```\n"),
    ("a.csv", CSV.replace("NA\n", "NA\n\ufeffutterance,response\n")),
    ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
    ("a.csv", 'Dialogue;;\n\nid; Response ;UTTERANCE\n1;NA;Hi, you\n;;\n2;猫;"Say ""007""\nnow"'),
    ("a.tsv", 'utterance\tresponse\nHi, you\tNA\n"Say ""007""\nnow"\t猫\n'),
    ("a.xlsx", workbook([["Chats"], [], ["Question", "Answer"], PAIRS[0]], [["notes"]], [["src", "trg"], PAIRS[1]])),
    ("a.parquet", pd.DataFrame(RECORDS).to_parquet()),
]


@pytest.mark.parametrize(("name", "content"), SAME_PAIRS, ids=range(len(SAME_PAIRS)))
def test_ordinary_variants_give_the_same_pairs(tmp_path, name, content):
    assert list(Dialogues(write(tmp_path, name, content))) == PAIRS


TALK = [["Ann", "Hi."], ["Bob", "Oh, it is: you."], ["Ann", "Yes."]], [["Bob", "Rain?"], ["Ann", "No."]]
TALK_PAIRS = [("Hi.", "Oh, it is: you."), ("Oh, it is: you.", "Yes."), ("Rain?", "No.")]
SRT = """1\n00:00:01,000 --> 00:00:02,000\n<i>ANN: Hi.</i>\n\n2\n00:00:02,000 --> 00:00:03,000\n[door slams]
BOB: Oh, it\n\n3\n00:00:03,000 --> 00:00:04,000\nis: you.
- [Ann] Yes.\n\n4\n00:10:00,000 --> 00:10:01,000
- BOB: Rain?\n- ANN: No. (sighs)\n"""
VTT = """WEBVTT
\nNOTE made: today\n\nstart\n00:01.000 --> 00:02.000 line:0\n<v Ann>Hi.</v>\n<v.loud Bob>Oh, it is: you.
\n00:02.000 --> 00:03.000\n<v Ann>Yes.\n\n01:00:00.000 --> 01:00:01.000\n<v Bob>Rain&#63;</v><v Ann>No.</v>\n"""
WITH_SPEAKERS = [
    ("a.json", json.dumps([{"conversations": [{"from": s, "value": t} for s, t in talk]} for talk in TALK])),
    ("a.jsonl", lines_of(*({"messages": [{"role": s, "content": [{"text": t}]} for s, t in talk]} for talk in TALK))),
    ("a.jsonl", lines_of(*({"Dialogue_ID": n, "Speaker": s, "Utterance": t} for n in (0, 1) for s, t in TALK[n]))),
    ("a.csv", 'scene,character,dialogue\n1,Ann,Hi.\n,Bob,"Oh,"\n,Bob,it is: you.\n,Ann,Yes.\n2,Bob,Rain?\n,Ann,No.\n'),
    ("a.txt", "Ann: Hi.\nBob: Oh, it\nis: you.\nAnn: Yes.\n\nBob: Rain?\nAnn：No.\n"),
    (
        "a.txt",
        "A PLAY\n\nANN: Hi.\n\n[Enter Bob]\n\nBOB (softly): Oh,\nit is: you.\n\nANN:\nYes.\n\n"
        "ACT II\n\nBOB: Rain?\n\nANN: No.",
    ),
    ("a.txt", "Ann「Hi.」\nBob「Oh, it is: you.」\nAnn「Yes.」\n---\nBob「Rain?」\nAnn「No.」"),
    (
        "a.txt",
        "Ann「Hi.」\nShe waves.\nBob「Oh,\nit is: you.」\nAnn「Yes.」（笑う）\nScene Two\nBob「Rain?」\nAnn「No.」",
    ),
    (
        "a.txt",
        "ANN\nHi.\n\nShe waves.\n\nBOB (V.O.)\nOh, it is: you.\n\nANN.\nYes.\n\nINT. CAFE\n\nBOB\nRain?\n\nANN. No.",
    ),
    ("a.txt", "\n".join("".join(f"3/12/24, 9:15 PM - {s}: {t}\n" for s, t in talk) for talk in TALK)),
    ("a.jsonl", lines_of(*({"name": "chat", "messages": [{"from": s, "text": t} for s, t in talk]} for talk in TALK))),
    ("a.json", lines_of(*([{"author": {"name": s}, "content": t} for s, t in talk] for talk in TALK))),
    ("a.jsonl", lines_of(*({"turn": n, "user": s, "text": t} for talk in TALK for n, (s, t) in enumerate(talk)))),
    ("a.srt", SRT),
    ("a.srt", SRT.replace("ANN: Hi.", "[Ann]\n(SIGHS) Hi.")),
    ("a.vtt", VTT),
]
WITHOUT_SPEAKERS = [
    ("a.jsonl", lines_of(*({"dialog": [text for _, text in talk]} for talk in TALK))),
    ("a.txt", "".join(" ".join(f"{text} __eou__" for _, text in talk) + "\n" for talk in TALK)),
    ("a.csv", pd.DataFrame({"dialogue": [json.dumps([text for _, text in talk]) for talk in TALK]}).to_csv()),
]


@pytest.mark.parametrize(("name", "content"), WITH_SPEAKERS + WITHOUT_SPEAKERS, ids=lambda value: value[:9])
def test_pairs_never_cross_a_dialogue(tmp_path, name, content):
    assert list(Dialogues(write(tmp_path, name, content))) == TALK_PAIRS


@pytest.mark.parametrize(("name", "content"), WITH_SPEAKERS, ids=range(len(WITH_SPEAKERS)))
def test_a_speakers_pairs_are_the_lines_after_someone_elses(tmp_path, name, content):
    assert read_speaker(write(tmp_path, name, content), "ann").pairs == TALK_PAIRS[1:]


def test_a_missing_or_unknown_speaker_gets_those_found(tmp_path):
    path = write(tmp_path, *WITH_SPEAKERS[4])
    with pytest.raises(
        InputError, match=r"no speaker 'Anne' who replies \(did you mean 'Ann'\?\); it has Ann \(2\), Bob \(1\)"
    ):
        read_speaker(path, "Anne")
    with pytest.raises(InputError, match="choose one with --speaker: Ann"):
        read_speaker(path)


def test_plain_lines_are_utterances_or_a_speakers_lines(tmp_path):
    path = write(tmp_path, "a.txt", "Note: hi, you\n\nnull\n")
    assert [exchange[:2] for exchange in read_exchanges(path)] == [("Note: hi, you", None), ("null", None)]
    assert read_speaker(path).pairs == [("", "Note: hi, you"), ("", "null")]


def test_an_assistant_answers_its_user_and_the_summary_says_what_was_skipped(tmp_path):
    said = [("system", "Be brief."), ("user", "a"), ("assistant", "b"), ("user", "c"), ("assistant", "d")]
    rows = {"messages": [{"role": role, "content": text} for role, text in said]}, {"prompt": "e", "response": None}
    dialogues = Dialogues(write(tmp_path, "a.jsonl", lines_of(*rows)))
    assert list(dialogues) == [("a", "b"), ("c", "d")]
    assert dialogues.summary == (
        f"Read 2 pairs from {tmp_path}/a.jsonl (JSON of dialogues; JSON of pairs). "
        "Skipped 1 of the system or a tool, 1 with no response."
    )


def test_an_assistants_lists_and_paragraphs_stay_its_own(tmp_path):
    text = "System: Be nice.\nUser: Cake?\nAssistant: Sure.\nIngredients: eggs\n\nEnjoy.\nUser: Thanks\nAssistant: Bye"
    assert list(Dialogues(write(tmp_path, "a.txt", text))) == [
        ("Cake?", "Sure. Ingredients: eggs Enjoy."),
        ("Thanks", "Bye"),
    ]


@pytest.mark.parametrize(
    "said", [["Where?", "(SIGHS) Home.", "Why?", "Listen: no."], ["どこ", "家だよ", "なぜ", "秘密"]]
)
def test_subtitles_with_no_names_have_a_turn_for_each_sentence(tmp_path, said):
    text = "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{line}\n\n" for n, line in enumerate(said))
    assert list(Dialogues(write(tmp_path, "a.srt", text))) == list(pairwise(s.removeprefix("(SIGHS) ") for s in said))


def test_lines_with_commas_are_no_table_and_arrays_are_lists(tmp_path):
    assert len(list(read_exchanges(write(tmp_path, "a.txt", "Answer, please\nFine, thanks\nHi, Tom")))) == 3
    frame = pd.DataFrame({"dialog": [[text for _, text in talk] for talk in TALK]})
    assert list(Dialogues(pd.read_parquet(io.BytesIO(frame.to_parquet())))) == TALK_PAIRS


def test_numbers_stay_as_written_and_unquoted_tabs_keep_their_quotes(tmp_path):
    assert list(Dialogues(write(tmp_path, "a.jsonl", '{"src": 1e3, "trg": 7.50}'))) == [("1e3", "7.50")]
    assert list(Dialogues(write(tmp_path, "a.tsv", 'src\ttrg\n"No" he said\t007\n'))) == [('"No" he said', "007")]


def test_columns_are_named_or_numbered(tmp_path):
    named = write(tmp_path, "a.csv", CSV.replace("utterance,response", "What I Say,prompt"))
    assert list(Dialogues(named, columns={"utterance": "what i say", "response": "prompt"})) == PAIRS
    bare = Dialogues(write(tmp_path, "a.tsv", "me_1\tHi, you\nyou_1\tNA\n"), columns={"speaker": 1, "text": 2})
    assert read_speaker(bare, "you").pairs == PAIRS[:1]


@pytest.mark.parametrize("encoding", ["shift-jis", "utf-16"])
def test_another_encoding_is_read_when_named(tmp_path, encoding):
    path = write(tmp_path, "a.csv", CSV.encode(encoding))
    assert list(Dialogues(path, encoding=encoding)) == PAIRS
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        list(Dialogues(path))


def test_a_folder_gives_its_files_or_one_split(tmp_path):
    for name in ("a.csv", "b.txt", "README.txt", ".hidden.csv"):
        write(tmp_path, name, CSV if name == "a.csv" else JSON_LINES)
    assert list(Dialogues(tmp_path)) == PAIRS * 2
    write(tmp_path, "train.csv", CSV)
    write(tmp_path, "validation.tsv", "src\ttrg\na\tb")
    with pytest.warns(UserWarning, match="leaves out a.csv, b.txt"):
        assert (list(Dialogues(tmp_path)), list(Dialogues(tmp_path, split="valid"))) == (PAIRS, [("a", "b")])


def folder_of(tmp_path, names):
    """Each file's one pair holds its name. A "+" stands for a space."""
    for name in names.split():
        (file := tmp_path / name.replace("+", " ")).parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"utterance": name, "response": "Yes."}))
    return tmp_path


@pytest.mark.parametrize(
    "names",
    [
        "01-pilot.txt 02-the-train-job.txt 03-the-test.txt 04-finale.txt",
        "02-the-train-job.txt 03-the-test.txt",
        "The+Train.txt The+Test.txt",
        "pilot.txt night-train.txt test-drive.txt dev-talks-to-mum.txt a-valid-point.txt",
        "s01e01-pilot.txt s01e02-train.txt s01e03-test.txt",
        "pilot.txt training.json driving-test.txt",
        "pilot/1.txt night-train/1.txt test-drive/1.txt",
    ],
)
def test_ordinary_words_in_file_names_are_no_splits(tmp_path, names):
    assert {utterance for utterance, _ in Dialogues(folder_of(tmp_path, names))} == set(names.split())


@pytest.mark.filterwarnings("ignore:.*leaves out")
@pytest.mark.parametrize(
    ("train", "others"),
    [
        ("train.jsonl", "test.jsonl metadata.jsonl"),
        ("train.jsonl", "val.jsonl"),
        ("train-00000-of-00002-9f3a.json train-00001-of-00002-b7c1.json", "test-00000-of-00001-e2d4.json"),
        ("trainset.txt", "validset.txt testset.txt resource.txt"),
        ("dialogues_train.txt", "dialogues_validation.txt dialogues_test.txt"),
        ("chat_train_clean_10k.txt", "chat_test_clean_1k.txt"),
        ("train.json", "dev.json test_seen.json test_unseen.json"),
        ("train/the-test.txt train/test.txt", "test/night-train.txt"),
    ],
)
def test_real_splits_are_kept_apart_and_the_rest_is_named(tmp_path, train, others):
    source = Dialogues(folder_of(tmp_path, f"{train} {others}"))
    assert {utterance for utterance, _ in source} == set(train.split())
    assert f"outside the train split ({min(others.split())}" in source.summary


@pytest.mark.parametrize("names", ["pilot.txt train.txt test.txt", "night-train.txt test-drive.txt"])
def test_names_that_may_be_splits_are_asked_about(tmp_path, names):
    with pytest.raises(InputError, match=r"may be splits.*--split all"):
        list(Dialogues(folder_of(tmp_path, names)))
    assert len(list(Dialogues(tmp_path, split="all"))) == len(names.split())


def test_python_objects_and_data_sets_give_the_same_pairs(tmp_path, monkeypatch):
    table = datasets.Dataset.from_list(RECORDS)
    datasets.DatasetDict(train=table).save_to_disk(tmp_path / "saved")
    monkeypatch.setattr(datasets, "load_dataset", lambda name, split: {("owner/chat", "train"): table}[name, split])
    for source in (PAIRS, iter(PAIRS), RECORDS, table, pd.DataFrame(RECORDS), tmp_path / "saved", "owner/chat"):
        assert list(Dialogues(source)) == PAIRS
    with pytest.raises(InputError, match="no such file"):
        Dialogues("owner/chat.csv")


BAD = [
    ("a.jsonl", JSON_LINES + '{"utterance": "cut', "line 3: not valid JSON"),
    ("a.json", json.dumps(RECORDS)[:-1], "ends before"),
    ("a.jsonl", '{"what": "Hi"}', "line 1: no utterance .*'what'"),
    ("a.jsonl", '{"text": "Hi"}', "single lines and no responses"),
    ("a.jsonl", '{"utterance": {}, "response": "x"}', "line 1: the utterance must be text"),
    ("a.jsonl", '{"utterance": "\\ud83d", "response": "x"}', "line 1: .*surrogate"),
    ("a.jsonl", '{"a": ' * 100 + "1" + "}" * 100, "nested deeper"),
    ("a.jsonl", '{"a": ' + "[" * 100_000, "nested deeper"),
    ("a.jsonl.gz", gzip.compress(b'{"utterance": "' + b"a" * 3 * LONGEST_RECORD, 1), "longer than the limit"),
    ("a.txt.gz", gzip.compress(b"a" * 2 * LONGEST_RECORD, 1), "longer than the limit"),
    ("a.tsv", "Hi\tHello\nQuestion\tAnswer\nBye\tBye\n", "no header line"),
    ("a.tsv", "user\tHi\nassistant\tHello\n", "no header line"),
    ("a.tsv", 'src\ttrg\nHi\t"Hello\nHow tall?\tAbout 6"\n', "line 2: a quote here"),
    ("a.csv", "a,b\n1,2\n", "no header line that names utterance"),
    ("a.csv", "utterance,response\nHi, you,NA\n", "line 2: more than 2 columns"),
    ("a.csv", 'utterance,response\n"Hi,NA\n', "line 2: unexpected end"),
    ("a.csv", "utterance,response\na," + "b" * 200_000, "line 2: a cell is over the limit"),
    ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())[:-10], "not a whole gzip file"),
    ("a.xlsx", workbook([PAIRS[0]])[:-30], "not a whole workbook"),
    ("a.parquet", b"PAR1", "not a whole Parquet file"),
    ("a.xls", b"", "files are not read"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD, ids=range(len(BAD)))
def test_bad_files_name_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        list(Dialogues(write(tmp_path, name, content)))


def test_two_letter_texts_are_not_taken_for_pairs():
    with pytest.raises(InputError, match="no responses"):
        list(Dialogues(["hi", "ok"]))


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4), st.sampled_from([",", ";", "\t", None]))
def test_any_pairs_come_back(tmp_path_factory, pairs, delimiter):
    text = io.StringIO()
    if delimiter:
        csv.writer(text, delimiter=delimiter).writerows([("utterance", "response"), *pairs])
    else:
        json.dump([{"src": first, "trg": second} for first, second in pairs], text, ensure_ascii=False, indent=1)
    path = write(tmp_path_factory.mktemp("pairs"), "a.csv" if delimiter else "a.json", text.getvalue())
    assert list(Dialogues(path)) == pairs


@given(st.sampled_from(SAME_PAIRS + WITH_SPEAKERS + WITHOUT_SPEAKERS), st.data())
def test_damaged_files_give_texts_or_our_own_error(tmp_path_factory, sample, data):
    name, content = sample
    content = content.encode() if isinstance(content, str) else content
    start = data.draw(st.integers(0, len(content)))
    damaged = content[:start] + data.draw(st.binary(max_size=3)) + content[start + data.draw(st.integers(0, 20)) :]
    with suppress(InputError):
        pairs = list(Dialogues(write(tmp_path_factory.mktemp("damaged"), name, damaged)))
        assert all(isinstance(text, str) for pair in pairs for text in pair)


def test_real_files_need_no_flags(data):
    counts = {path.stem + path.suffix[:2]: Dialogues(path) for path in (data / "native-formats").glob("[!t]*")}
    assert sorted(len(list(dialogues)) for dialogues in counts.values()) == [19, 50, 50, 50, 80, 103, 475]
    assert (
        list(counts["prompt-completion.j"]) == list(counts["prompt-completion.c"]) == list(counts["openai-messages.j"])
    )
