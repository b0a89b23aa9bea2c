import gzip
from functools import partial

import datasets
import networkx as nx
import pandas as pd
import pytest

from hf_relatedness import InputError, RelatednessIndex
from hf_relatedness.data.triples import read_triples
from hf_relatedness.data.word_graph import WordGraph

TRIPLES = [("dog", "IsA", "pet"), ("start", "Antonym", "end"), ("ice cream", "IsA", "food")]


def triples_in(tmp_path, text, language="en"):
    path = tmp_path / "graph.csv.gz"
    path.write_bytes(gzip.compress(text.encode()))
    return list(read_triples(path, language))


@pytest.mark.parametrize(
    "text",
    [
        "dog\tIsA\tpet\nstart\tAntonym\tend\nice cream\tIsA\tfood\n",
        "\ufeffdog,IsA,pet\r\n\r\nstart,Antonym,end\r\nice cream,IsA,food",
        "head;relation;tail\ndog;IsA;pet\nstart;Antonym;end\n;;\nice cream;IsA;food\n",
        "My graph\nSource,Target,Weight,Label\ndog,pet,1,IsA\nstart,end,2,Antonym\nice cream,food,1,IsA\n",
    ],
)
def test_ordinary_variants_give_the_same_triples(tmp_path, text):
    assert triples_in(tmp_path, text) == TRIPLES


def test_a_first_edge_that_looks_like_a_header_is_an_edge(tmp_path):
    assert triples_in(tmp_path, "start\tAntonym\tend\n") == [("start", "Antonym", "end")]


def test_an_edge_list_has_no_relations(tmp_path):
    assert triples_in(tmp_path, "dog,pet\n") == [("dog", "RelatedTo", "pet")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dog\tpet\t0.5\n", "may be weights"),
        ("a\tIsA\tb\nc\tIsA\td\ne\tIsA\n", "line 3: an edge needs"),
        ("just some words\n", "not a graph"),
        ('{"utterance": "a", "response": "b"}\n', "not a graph"),
        ("", "not a graph"),
    ],
)
def test_bad_graphs_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        triples_in(tmp_path, text)


def test_the_conceptnet_dump_is_filtered_by_language(tmp_path):
    rows = [
        ("IsA", "/c/en/ice_cream/n/wn/food", "/c/en/dessert"),
        ("Synonym", "/c/ja/猫", "/c/en/cat/n"),
        ("IsA", "/c/ja/猫/n", "/c/ja/動物"),
        ("IsA", "/c/enm/hound", "/c/enm/beest"),
        ("ExternalURL", "/c/en/cat", "http://example.org/c/en/cat"),
    ]
    dump = "".join(f'/a/[/r/{r}/,{h}/,{t}/]\t/r/{r}\t{h}\t{t}\t{{"weight": 1.0}}\n' for r, h, t in rows)
    assert triples_in(tmp_path, dump, "en") == [("ice_cream", "IsA", "dessert")]
    assert triples_in(tmp_path, dump, "ja") == [("猫", "IsA", "動物")]


def test_real_conceptnet_lines(data):
    index = RelatednessIndex.from_graph(data / "conceptnet-assertions/sample.csv")
    assert index.explain("a test", "breeze").path == (("test", "Antonym", "breeze"),)
    assert "essai" not in index.words


def test_graphs_come_in_and_go_out_as_networkx():
    graph = nx.MultiDiGraph([(head, tail, {"relation": relation}) for head, relation, tail in TRIPLES])
    assert nx.utils.graphs_equal(WordGraph.from_triples(read_triples(graph, "en"), "en").to_networkx(), graph)


def test_a_path_takes_the_most_specific_way():
    hub = [("thing", "RelatedTo", word) for word in ("dog", "cat", "car", "cup")]
    graph = WordGraph.from_triples([*hub, ("dog", "IsA", "pet"), ("cat", "IsA", "pet"), ("pet", "Has", "fur")], "en")
    assert graph.path("dog", "cat") == (("dog", "IsA", "pet"), ("cat", "IsA", "pet"))
    assert graph.path("car", "fur") == graph.path("dog", "unknown") == ()


HUB_ROWS = [
    {"rel": "/r/IsA", "arg1": "/c/en/ice_cream/n", "arg2": "/c/en/null", "lang": "en", "weight": 1.0},
    {"rel": "/r/Synonym", "arg1": "/c/en/dog", "arg2": "/c/fr/chien", "lang": "en/fr", "weight": 1.0},
    {"rel": "/r/ExternalURL", "arg1": "/c/en/dog", "arg2": "http://example.org/dog", "lang": "en", "weight": 1.0},
]


@pytest.mark.parametrize("kind", ["parquet", "csv", "jsonl", "xlsx", "graphml", "data set"])
def test_conceptnets_hub_table_and_graphml(tmp_path, kind):
    source, table = tmp_path / f"graph.{kind}", pd.DataFrame(HUB_ROWS)
    graph = nx.DiGraph([(0, 1, {"label": "IsA"})])
    nx.set_node_attributes(graph, {0: "ice_cream", 1: "null"}, "label")
    writers = {"parquet": table.to_parquet, "csv": table.to_csv, "xlsx": table.to_excel}
    writers |= {
        "jsonl": partial(table.to_json, orient="records", lines=True),
        "graphml": partial(nx.write_graphml, graph),
    }
    (writers.get(kind) or datasets.Dataset.from_list(HUB_ROWS).save_to_disk)(source)
    assert list(read_triples(source, "en")) == [("ice_cream", "IsA", "null")]


def test_a_header_with_no_tail_is_not_taken_for_an_edge(tmp_path):
    (tmp_path / "graph.csv").write_text("head,relation,thing\ndog,IsA,pet\n")
    with pytest.raises(InputError, match="must name both a head and a tail"):
        list(read_triples(tmp_path / "graph.csv", "en"))


@pytest.mark.parametrize(
    "content",
    [
        "subject,predicate,object,source\ndog,RelatedTo,pet,wiki\n",
        "source,weight,target\ndog,1,pet\n",
        "word1,word2\ndog,pet\n",
        "# FromNodeId\tToNodeId\ndog\tpet\n",
        "dog pet {'weight': 1, 'colour': 'red'}\n",
    ],
)
def test_headers_comments_and_attributes_are_no_edges(tmp_path, content):
    (tmp_path / "graph.txt").write_text(content)
    assert list(read_triples(tmp_path / "graph.txt", "en")) == [("dog", "RelatedTo", "pet")]
