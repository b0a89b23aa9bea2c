import csv
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from markdown_it import MarkdownIt

from hf_relatedness import Scorer
from hf_relatedness.cli import main
from hf_relatedness.ratings.agreement import alpha, correlation
from hf_relatedness.ratings.pairs import Pairs

UTTERANCES = ["my dog barks", "the sea is cold", "I play the guitar"]
REFERENCES = ["give it a bone", "wear a coat", "play a song"]
DULL, RICH = ["I see", "", "I see"], ["a bone for the dog", "wear a wetsuit", "I see"]


def write(name, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("dull.jsonl", utterance=UTTERANCES, reply=DULL, response=REFERENCES)
    write("rich.jsonl", utterance=UTTERANCES, reply=RICH, response=REFERENCES)
    write("test.jsonl", utterance=UTTERANCES, response=REFERENCES)

    def run(command, *more):
        capsys.readouterr()
        return main(["evaluate", "--words-only", *command.split(), *more]), *capsys.readouterr()

    return run


def test_json_is_what_python_gives(run):
    status, output, _ = run("dull.jsonl rich.jsonl --json")
    report = Scorer(words_only=True).compare({"dull.jsonl": DULL, "rich.jsonl": RICH}, UTTERANCES, REFERENCES)
    found = json.loads(output)
    assert (status, found) == (0, report.to_dict())
    assert found["dull.jsonl"]["dist-2"] == 50
    assert found["rich.jsonl"]["differences"]["length"] == {"value": 2, "low": 0, "high": 3}


def test_the_table_has_differences_signatures_and_a_word_on_what_is_left_out(run):
    write("bare.jsonl", reply=RICH)
    lines = run("dull.jsonl rich.jsonl")[1].splitlines()
    assert lines[1].split() == ["Length", "1.33", "3.33", "+2.00", "[+0.00,", "+3.00]"]
    assert any(line.startswith("dist-2|words:letters-1|over:whole-set") for line in lines)
    output = run("bare.jsonl")[1]
    assert "bleu-1, bleu-2, rouge-l, nist, meteor left out: there are no references" in output
    assert "BLEU" not in output
    assert "left out: there are no references" in run("bare.jsonl --json")[2]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lines.txt", "I see\n\nI see\n"),
        ("lines.txt", "\ufeffI see\r\n\r\nI see\r\n\r\n\r\n"),
        ("one-column.csv", "Prediction\nI see\n\nI see\n"),
        ("shuffled.csv", "input;output\nI play the guitar;I see\nmy dog  barks;I see\nthe sea is cold;\n"),
        ("excel.txt", "Input\tPred\nmy dog barks\tI see\nthe sea is cold\t\nI play the guitar\tI see\n"),
        ("null.jsonl", '{"prediction": "I see"}\n{"prediction": null}\n\n{"prediction": "I see"}\n'),
    ],
)
def test_other_systems_files_line_up(run, name, text):
    Path(name).write_text(text, encoding="utf-8", newline="")
    expected = json.loads(run("dull.jsonl --json")[1])["dull.jsonl"]
    assert json.loads(run(f"{name} --input test.jsonl --json")[1])[name] == expected
    assert json.loads(run(f"{name} rich.jsonl --json")[1])[name] == expected


def test_the_reply_is_never_taken_for_the_reference_or_the_other_way_round(run):
    expected = json.loads(run("dull.jsonl --json")[1])["dull.jsonl"]
    write("output.jsonl", input=UTTERANCES, output=DULL, response=REFERENCES)
    write("listed.jsonl", inputs=UTTERANCES, predictions=DULL, references=[[text] for text in REFERENCES])
    write("unusual.jsonl", prompt=UTTERANCES, mine=DULL, response=REFERENCES)
    write("alone.jsonl", prompt=UTTERANCES, reply=DULL)
    Path("references.txt").write_text("\n".join(REFERENCES))
    for flags in (
        "output.jsonl",
        "listed.jsonl",
        "unusual.jsonl --reply-field Mine",
        "alone.jsonl --references references.txt",
    ):
        assert list(json.loads(run(f"{flags} --json")[1]).values()) == [expected]
    assert "its response or its 'mine'? Say which with --reply-field" in run("unusual.jsonl")[2]


def test_a_corpus_alone_is_scored_by_its_own_responses(run):
    scores = json.loads(run("test.jsonl --json")[1])["test.jsonl"]
    assert scores["length"] == pytest.approx(10 / 3)
    assert "bleu-1" not in scores


def test_file_names_stay_text(run):
    name = "[a](b)|<i>*x*\x1b.jsonl"
    Path("rich.jsonl").rename(name)
    html = MarkdownIt("commonmark").enable("table").render(run("dull.jsonl --markdown", name)[1])
    assert ">[a](b)|&lt;i&gt;*x*\\u001b.jsonl</th>" in html
    assert "\x1b" not in run("dull.jsonl", name)[1]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("dull.jsonl short.txt", "short.txt has 1 rows but dull.jsonl has 3"),
        ("dull.jsonl other.jsonl", "other.jsonl has no reply to row 3 of dull.jsonl, 'I play the guitar'"),
        ("dull.jsonl disagrees.jsonl", "disagrees.jsonl, row 1: its reference"),
        ("asks.jsonl", "asks.jsonl, row 1: no reply"),
        ("empty.txt", "empty.txt is empty"),
        ("absent.jsonl", "no such file"),
        ("dull.jsonl dull.jsonl", "given twice"),
        ("dull.jsonl --metrics blue", "must be one of length"),
        ("short.txt --metrics nist", "nist left out: there are no references"),
        ("short.txt --sheet s.csv", "give --input"),
        ("dull.jsonl --sheet rich.jsonl", "exists, and may hold ratings"),
        ("dull.jsonl --sheet s.pdf", ".xlsx or a .csv"),
        ("dull.jsonl --history", "how to read --input"),
        ("dull.jsonl --metrics ratings", "give --ratings"),
        ("later.jsonl earlier.jsonl", "'my dog barks', with the same history"),
        ("odd.jsonl", "odd.jsonl, line 1: the history must be text"),
        ("dull.jsonl --ratings short.txt", "not a rating sheet"),
        ("dull.jsonl --ratings cut.xlsx", "not a whole workbook"),
    ],
)
def test_bad_input_gets_one_line(run, command, cause):
    Path("short.txt").write_text("I see\n")
    Path("cut.xlsx").write_text("PK")
    Path("empty.txt").write_text("\n")
    for name in ("earlier", "later"):
        write(f"{name}.jsonl", history=[[name, "oh"]] * 3, utterance=UTTERANCES, reply=DULL)
    write("odd.jsonl", history=[{"a": "b"}] * 3, utterance=UTTERANCES, reply=DULL)
    write("asks.jsonl", utterance=UTTERANCES)
    write("other.jsonl", utterance=[*UTTERANCES[:2], "hello"], reply=DULL)
    write("disagrees.jsonl", utterance=UTTERANCES, reply=DULL, response=UTTERANCES)
    status, output, errors = run(command)
    assert (status, output, len(errors.splitlines())) == (1, "", 1)
    assert cause in errors


@pytest.mark.usefixtures("run")
def test_word_metrics_do_not_wait_for_torch():
    code = "import sys; from hf_relatedness.cli import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code, "evaluate", "dull.jsonl", "--words-only"], check=True, capture_output=True
    )


def sheet_rows(name):
    if name.endswith(".xlsx"):
        return [[cell or "" for cell in row] for row in openpyxl.load_workbook(name).active.values]
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def fill(name, rows, marks):
    """As a rater might: sorted another way, and saved with semicolons."""
    rows = [rows[0], *sorted([*row[:3], marks.get(row[2], ""), "fine"] for row in rows[1:])]
    if name.endswith(".xlsx"):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(name)
    else:
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_sheet_is_blind_and_its_marks_find_their_systems(run, kind):
    assert (
        run(f"dull.jsonl rich.jsonl --sheet sheet.{kind}")[0]
        == run(f"rich.jsonl dull.jsonl --sheet swapped.{kind}")[0]
        == 0
    )
    rows = sheet_rows(f"sheet.{kind}")
    assert rows == sheet_rows(f"swapped.{kind}")
    assert rows[0][:-1] == ["id", "utterance", "reply", "rating (0-3)", "comment"]
    assert all(f"{mark}: " in rows[0][-1] for mark in range(4))
    assert len(rows) == 1 + 5  # the reply that both gave is there once

    rows[0][3] = "relevant (1-5)"  # any criterion is scored
    fill(f"a.{kind}", rows, {"I see": 2, "": 1, "a bone for the dog": 5, "wear a wetsuit": 4})
    fill(f"b.{kind}", rows, {"I see": "２", "a bone for the dog": "4,0"})
    found = json.loads(run(f"dull.jsonl rich.jsonl --ratings a.{kind} --ratings b.{kind} --json")[1])
    assert [found[name]["relevant (1-5)"] for name in found] == pytest.approx([5 / 3, (4.5 + 4 + 2) / 3])
    assert found["rich.jsonl"]["differences"]["relevant (1-5)"]["high"] == pytest.approx(3)
    assert "sheets:2|krippendorff-alpha:0.91" in found["rich.jsonl"]["signatures"]["relevant (1-5)"]

    assert "is no reply of these files" in run(f"dull.jsonl --ratings a.{kind}")[2]
    assert "has no ratings" in run(f"dull.jsonl rich.jsonl --ratings sheet.{kind}")[2]
    fill(f"c.{kind}", rows, {"wear a wetsuit": 6})
    assert "relevant must be from 1 to 5, not '6'" in run(f"dull.jsonl rich.jsonl --ratings c.{kind}")[2]


def test_neither_system_keeps_a_place_in_the_sheet(run):
    for name in ("a", "b"):
        write(f"{name}.jsonl", utterance=[f"line {n}" for n in range(200)], reply=[name] * 200)
    run("a.jsonl b.jsonl --sheet sheet.csv")
    rows = sheet_rows("sheet.csv")[1:]
    assert len(rows) == 200
    assert 35 < [row[2] for row in rows[::2]].count("a") < 65
    assert [row[1] for row in rows] != sorted((row[1] for row in rows), key=lambda text: int(text[5:]))


def test_cells_stay_text(run):
    replies = ["=1+1", " +cmd|x", "-2", "@SUM(A1)", "\t=A1", "＝1", "007", "1/2", "TRUE", "so;=1+1", "a\n=1\x07"]
    write("odd.jsonl", utterance=["=NOW()"] * len(replies), reply=replies)
    run("odd.jsonl --sheet sheet.csv")
    run("odd.jsonl --sheet sheet.xlsx")
    assert {row[1] for row in sheet_rows("sheet.csv")[1:]} == {"'=NOW()"}
    assert {row[2] for row in sheet_rows("sheet.csv")[1:] if row[2][0] != "'"} == {"so;'=1+1", "a =1\\u0007"}
    cells = [cell for row in openpyxl.load_workbook("sheet.xlsx").active.iter_rows(max_col=3) for cell in row]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {"=1+1", "007", "=NOW()"} <= {cell.value for cell in cells}


def test_agreement_by_hand():
    # Squared differences: within items (0 + 2) / 4 = 1/2; between all values (2·4·2.75) / (4·3) = 11/6.
    assert alpha([[1, 1], [2, 3], [5]]) == pytest.approx(1 - (1 / 2) / (11 / 6))
    assert alpha([[1], [2]]) is None
    assert correlation([{"a": 0, "b": 1, "c": 2, "d": 3}, {"a": 0, "b": 2, "c": 1}]) == pytest.approx(1 / 2)
    assert correlation([{"a": 0, "b": 1}, {"a": 2, "b": 2}, {"c": 1}]) is None


def test_the_share_won_has_wilsons_interval():
    assert Pairs(8, 2, 5).share == pytest.approx({"value": 80, "low": 49.02, "high": 94.33}, abs=0.01)
    assert Pairs(0, 0, 5).share is None


def test_a_row_with_no_history_keeps_the_id_of_sheets_already_filled(run):
    key = "r" + hashlib.sha256(b'["my dog barks", "I see"]').hexdigest()[:12]
    Path("filled.csv").write_text(f"id,utterance,reply,relevant (1-5),natural (1-5)\n{key},my dog barks,I see,2,5\n")
    found = json.loads(run("dull.jsonl --ratings filled.csv --metrics ratings --json")[1])["dull.jsonl"]
    assert found == {"relevant (1-5)": 2, "natural (1-5)": 5, "signatures": found["signatures"]}


HISTORIES = [[], ["=1+1", "two"], ["I fell", "oh\nno"], ["", "welcome"]]


@pytest.fixture
def conversations(run):
    """One utterance after four histories. The second file has them in another order."""
    write("a.jsonl", history=HISTORIES, utterance=["why"] * 4, reply=["a0", "a1", "a2", "same"])
    write("b.jsonl", history=HISTORIES[::-1], utterance=["why"] * 4, reply=["same", "b2", "b1", "b0"])


@pytest.mark.usefixtures("conversations")
@pytest.mark.parametrize(("kind", "between"), [("csv", " | "), ("xlsx", "\n")])
def test_a_sheet_shows_each_reply_after_its_own_history(run, kind, between):
    run(f"a.jsonl b.jsonl --sheet sheet.{kind}")
    header, *rows = sheet_rows(f"sheet.{kind}")
    assert header[:5] == ["id", "history", "utterance", "reply", "rating (0-3)"]
    shown = ["", f"User: =1+1{between}Bot: two", f"User: I fell{between}Bot: oh no"]
    expected = {f"{system}{row}": text for system in "ab" for row, text in enumerate(shown)}
    assert {row[3]: row[1] for row in rows} == expected | {"same": "Bot: welcome"}
    if kind == "xlsx":
        (scale,) = openpyxl.load_workbook("sheet.xlsx").active.data_validations.dataValidation
        assert (str(scale.sqref), scale.formula1, scale.formula2) == ("E2:E8", "0", "3")
        assert len(scale.prompt) <= 255  # or Excel calls the file damaged


def test_the_same_words_after_another_history_are_another_row(run):
    write("a.jsonl", history=HISTORIES, utterance=["why"] * 4, reply=["because"] * 4)
    Path("bare.txt").write_text("because\n" * 4)
    write("asked.jsonl", messages=[[*history, "why"] for history in HISTORIES])
    run("a.jsonl --sheet a.csv")
    run("bare.txt --input asked.jsonl --history --sheet bare.csv")
    run("a.jsonl bare.txt --input asked.jsonl --sheet both.csv")
    assert len({row[0] for row in sheet_rows("a.csv")[1:]}) == 4
    assert sheet_rows("a.csv") == sheet_rows("bare.csv") == sheet_rows("both.csv")


@pytest.mark.usefixtures("conversations")
def test_a_reading_by_hand(run):
    run("a.jsonl b.jsonl --sheet sheet.csv")
    marks = {"a0": (0, 0), "a1": (1, 2), "a2": (3, 3), "same": (0, 1), "b0": (2, 2), "b1": (2, 3), "b2": (1, 1)}
    for rater in (0, 1):
        lines = [f"{row[0]},{marks[row[3]][rater]}\n" for row in sheet_rows("sheet.csv")[1:]]
        Path(f"{rater}.csv").write_text("id,rating (0-3)\n" + "".join(lines))
    command = "a.jsonl b.jsonl --ratings 0.csv --ratings 1.csv"
    a, b = json.loads(run(f"{command} --json")[1]).values()
    assert [a["good"], a["sensible"], b["good"], b["sensible"]] == [37.5, 62.5, 50, 87.5]
    assert b["differences"]["good"]["value"] == 12.5
    assert b["differences"]["sensible"] == {"value": 25, "low": 0, "high": 75}  # 4 of 4 is 0.4% of the resamples
    assert b["intervals"] == {"good": {"low": 0, "high": 100}, "sensible": {"low": 62.5, "high": 100}}
    assert b["pairs"] == {"won": 2, "lost": 1, "tied": 1, "won-share": Pairs(2, 1, 1).share}
    assert "pairs" not in a
    # The sums are 9 and 12, of squares 19 and 28, and of products 22. Three items differ by 1.
    agreed = {"alpha": 1 - (3 / 14) / ((47 - 21**2 / 14) / 13), "r": (7 * 22 - 9 * 12) / 52}
    assert a["reading"] == b["reading"] == pytest.approx({"conversations": 4, "raters": 2, **agreed})

    table = run(f"{command} --metrics ratings")[1]
    assert "b.jsonl against a.jsonl: 2 pairs won, 1 lost, 1 tied; 67% [21, 94] of the decided ones won." in table
    assert "The 2 raters agree at alpha = 0.82 and r = 0.88." in table
    assert "Length" not in table
