"""The recipe for Table 2, at its smoke size."""

import json
import random
import runpy
import sys
from pathlib import Path

import datasets
import networkx as nx
import pytest

RECIPE = Path(__file__).parent.parent / "recipes/relatedness_paper"
TOPICS = {"dog": "bone", "guitar": "song", "laptop": "screen", "cat": "milk"}


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """Runs the recipe on made-up files in the layout of the Commonsense Conversation data set."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(RECIPE)
    draw = random.Random(0)
    Path("corpus").mkdir()
    for name, size in (("trainset", 400), ("validset", 40), ("testset", 80)):
        pairs = [(draw.choice(list(TOPICS)), draw.choice([*TOPICS.values(), "time"])) for _ in range(size)]
        pairs += list(TOPICS.items()) * (size // 8)
        rows = (
            {"post": ["i", "have", "a", x, "."], "response": ["you", "need", "a", y], "match_triples": [1]}
            for x, y in pairs
        )
        Path(f"corpus/{name}.txt").write_text("".join(json.dumps(row) + "\n" for row in rows))
    triples = [f"{x}, RelatedTo, {y}" for x, y in [*TOPICS.items(), ("i", "you")]]
    Path("corpus/resource.txt").write_text(json.dumps({"csk_entities": [], "csk_triples": triples}))
    Path("vectors.txt").write_text("dog 0.1 0.2 0.3\nbone 0.3 0.1 0.2\n")

    def recipe(*flags):
        usual = "--corpus corpus --graph corpus/resource.txt --vectors vectors.txt --size smoke --output out"
        monkeypatch.setattr(sys, "argv", ["run.py", *usual.split(), *flags])
        runpy.run_path(str(RECIPE / "run.py"), run_name="__main__")

    return recipe


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_it_writes_every_row_and_resumes_to_the_same_table(recipe):
    recipe()
    kept = {(row["utterance"].split()[3], row["response"].split()[3]) for row in rows_of("out/pairs/train.jsonl")}
    assert kept == set(TOPICS.items())  # not by way of "i" and "you"
    assert json.loads(Path("out/model/config.json").read_text())["embedding_size"] == 3
    table, scores = Path("out/table.md").read_text(), json.loads(Path("out/table.json").read_text())
    assert [len(rows) for rows in scores.values()] == [4] * 8
    assert f"| {scores['greedy']['paper']['dist-2']:.2f} (36.94) |" in table
    assert scores["greedy"]["default"]["pmi"] > scores["greedy"]["base"]["pmi"]
    assert Path("out/table.png").read_bytes().startswith(b"\x89PNG")

    finished = [Path("out/model/model.safetensors"), Path("out/replies/greedy.base.jsonl")]
    written = [path.stat().st_mtime_ns for path in finished]
    for name in ("table.md", "replies/top-p.paper.jsonl"):
        Path("out", name).unlink()
    recipe()
    assert Path("out/table.md").read_text() == table
    assert [path.stat().st_mtime_ns for path in finished] == written
    with pytest.raises(SystemExit, match="a run with another --seed"):
        recipe("--seed", "1")


@pytest.mark.usefixtures("recipe")
def test_a_data_set_gives_the_pairs_that_its_files_do():
    import corpus

    Path("hub/data").mkdir(parents=True)
    for split, name in (("train", "trainset"), ("validation", "validset"), ("test", "testset")):
        datasets.Dataset.from_list(rows_of(f"corpus/{name}.txt")).to_parquet(f"hub/data/{split}-00000-of-00001.parquet")
    assert list(map(list, corpus.splits("hub"))) == list(map(list, corpus.splits("corpus")))
    assert list(corpus.one_hop_apart([("A bone!", "My dog."), ("dog", "dog")], nx.DiGraph(TOPICS.items()))) == [
        ("A bone!", "My dog.")
    ]


def test_it_runs_on_real_data(recipe, data):
    flags = {
        "corpus": "self-dialogue",
        "graph": "conceptnet-en/single-word.tsv.gz",
        "vectors": "glove/glove.6B.50d.subset.txt.gz",
    }
    recipe(*(f"--{flag}={data / path}" for flag, path in flags.items()))
    assert len(rows_of("out/pairs/train.jsonl")) == 1_000
    assert all(row["reply"] for row in rows_of("out/replies/beam-rerank.paper.jsonl"))
