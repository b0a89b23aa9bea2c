import math
from collections import Counter
from functools import partial

import datasets
import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_relatedness import InputError, LanguageWarning, RelatednessIndex
from hf_relatedness.index import counts

PAIRS = [
    ("dog dog", "bone"),
    ("dog", "bone puppy"),
    ("dog cat", "milk dog"),
    ("cat", "milk"),
    ("cat", "milk bone"),
    ("car", "road"),
    ("car", "road"),
    ("car", "milk"),
]
GRAPH = nx.DiGraph([("bone", "dog"), ("dog", "pet"), ("puppy", "pet"), ("cat", "milk")])
GRAPH.add_edges_from([("car", "wheel"), ("wheel", "tyre"), ("tyre", "road")])


def test_eq_8_by_hand():
    index = RelatednessIndex.from_corpus(PAIRS, form="paper")
    # "dog" is in 3 of 8 utterances. With "bone" (3 responses) twice; "puppy" (1) and "dog" (1) once; "milk" (4) once.
    expected = {"bone": math.log2(2 * 8 / (3 * 3)), "puppy": math.log2(8 / 3), "dog": math.log2(8 / 3)}
    assert dict(index.related("dog")) == pytest.approx(expected)
    assert dict(index.related("car")) == pytest.approx({"road": math.log2(2 * 8 / (3 * 2))})


def test_eq_7_by_hand():
    index = RelatednessIndex.from_corpus(PAIRS, graph=GRAPH, form="paper")
    assert set(dict(index.related("dog"))) == {"bone", "puppy", "dog"}  # one hop against the arrow, two, and none
    assert index.related("car") == []  # three hops
    assert index.related("cat") == [("milk", pytest.approx(math.log2(3 * 8 / (3 * 4))))]


def test_an_utterance_takes_the_best_of_its_words():
    index = RelatednessIndex.from_corpus([*PAIRS, ("cat", "bone")], form="paper")
    assert dict(index.related("Cat and dog!"))["bone"] == pytest.approx(math.log2(2 * 9 / (3 * 4)))
    assert index.explain("Cat and dog!", "Bone").source == "dog"


names = st.sampled_from(["ant", "bee", "cow", "doe", "elk", "fox", "gnu", "hen"])
sentences = st.lists(names, min_size=1, max_size=4).map(" ".join)


@given(st.lists(st.tuples(sentences, sentences), max_size=30), st.lists(st.tuples(names, names), max_size=8))
def test_the_paper_form_equals_a_plain_reference(pairs, edges):
    pairs, graph = [("ant", "bee"), *pairs], nx.Graph([("ant", "bee"), *edges])
    with pytest.MonkeyPatch.context() as patch:  # several chunks, each with new words
        patch.setattr(counts, "_CHUNK_CHARACTERS", 40)
        patch.setattr(counts, "_BATCH_PAIRS", 2)
        index = RelatednessIndex.from_corpus(pairs, graph, form="paper", language="en")
    sets = [(set(utterance.split()), set(response.split())) for utterance, response in pairs]
    xs, ys = Counter(x for u, _ in sets for x in u), Counter(y for _, r in sets for y in r)
    both = Counter((x, y) for u, r in sets for x in u for y in r)
    for x in xs:
        near = nx.single_source_shortest_path_length(graph, x, 2) if x in graph else [x]
        ratios = {y: both[x, y] * len(sets) / (xs[x] * ys[y]) for y in near if both[x, y]}
        expected = {y: math.log2(ratio) for y, ratio in ratios.items() if ratio > 1}
        assert dict(index.related(x)) == pytest.approx(expected)


def test_the_default_is_not_fooled_by_a_pair_seen_once():
    pairs = [("the dog", "the bone")] * 9 + [("the dog", "a sewer")] + [("car", "a bone")] * 2 + [("car", "road")] * 88
    assert RelatednessIndex.from_corpus(pairs, form="paper").explain("dog", "sewer").score == pytest.approx(
        math.log2(10)
    )
    # Seen 9 times where chance gives 1.1. Function words are left out.
    expected = math.log2((9 - 3) / 1.1) * (9 - 1) / 9
    assert RelatednessIndex.from_corpus(pairs).related("the dog") == [("bone", pytest.approx(expected))]


def test_a_graph_alone_ranks_by_hops_and_knows_phrases():
    graph = nx.Graph([("Zorblax Pro", "Wi-Fi"), ("Wi-Fi", "router"), ("router", "cable")])
    index = RelatednessIndex.from_graph(graph)
    assert [word for word, _ in index.related("Is my zorblax  PRO broken?")] == ["wi-fi", "router"]
    assert [why.word for why in index.explain_reply("Zorblax Pro", "A cable or router, not Wi-Fi")] == [
        "router",
        "wi-fi",
    ]


@pytest.mark.parametrize("name", ["4K TV", "Levi's", "Disney+", "C++", ".NET", "7-Eleven"])
def test_odd_product_names_are_sources_and_targets(name):
    index = RelatednessIndex.from_graph(nx.Graph([(name, "gadget"), ("gadget", "2nd")]))
    assert index.related(f"I like {name}, truly.") == [("gadget", pytest.approx(0.92, abs=0.01))]
    assert [why.word for why in index.explain_reply("a gadget", f"Try {name}, 2nd.")] == [name.lower()]


def test_an_explanation_has_source_score_and_path():
    graph = nx.DiGraph([("dog", "pet", {"relation": "IsA"}), ("puppy", "pet", {"relation": "IsA"})])
    index = RelatednessIndex.from_corpus(PAIRS, graph, form="paper")
    assert str(index.explain("my dog", "puppy")) == "puppy (1.42): dog -IsA-> pet <-IsA- puppy"
    assert index.explain("my dog", "road") is index.explain("my dog", "unheard") is None


def test_japanese_is_detected_and_split():
    pairs = [("猫が好きです", "魚を食べますね")] * 8 + [("車が好きです", "道を走りますね")] * 24
    index = RelatednessIndex.from_corpus(pairs, nx.Graph([("猫", "魚"), ("車", "道")]))
    assert index.language == "ja"
    assert [word for word, _ in index.related("うちの猫はかわいい")] == ["魚"]


def test_another_language_is_said_once_with_the_way_out():
    index = RelatednessIndex.from_corpus(PAIRS)
    with pytest.warns(LanguageWarning, match="for English .* Japanese.*--language ja") as caught:
        assert index.related("猫が好きです") == index.related("犬も好きです") == []
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"pairs": None}, "needs a corpus, a graph or both"),
        ({"pairs": []}, "has no pair"),
        ({"pairs": PAIRS, "graph": nx.Graph()}, "no edges"),
        ({"pairs": PAIRS, "graph": nx.Graph([("猫", "魚")])}, "same language"),
        ({"pairs": PAIRS, "graph": 3}, "edges or a networkx graph"),
        ({"pairs": PAIRS, "form": "exact"}, "form must be one of default, paper"),
        ({"pairs": None, "graph": GRAPH, "form": "paper"}, "needs a corpus"),
    ],
)
def test_bad_sources_name_the_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        RelatednessIndex.from_corpus(**arguments)


def test_real_corpus_and_graph(data):
    index = RelatednessIndex.from_corpus(data / "self-dialogue/train.jsonl.gz", data / "conceptnet-en/merged.tsv.gz")
    assert index.counts.pairs == 335_163
    assert {"band", "piano"} <= set(dict(index.related("guitar")))
    assert index.explain("dog", "sewer") is None


def everything(index):
    return {word: dict(index.related(word, None)) for word in index.words}


@given(pairs=st.lists(st.tuples(sentences, sentences), min_size=2, max_size=12), data=st.data())
def test_shards_merge_to_the_index_of_all_their_pairs(pairs, data):
    cut, graph = data.draw(st.integers(1, len(pairs) - 1)), nx.path_graph(["ant", "bee", "cow", "doe", *"xy", "elk"])
    graph.add_edges_from([("fox", "gnu"), ("gnu", "hen")])
    build = partial(RelatednessIndex.from_corpus, form="paper", language="en")
    merged = RelatednessIndex.merge([build(pairs[:cut]), build(pairs[cut:], graph)])
    assert everything(merged) == everything(build(pairs, graph))


def test_unlike_shards_are_refused():
    usual = RelatednessIndex.from_corpus(PAIRS, GRAPH)
    others = {
        "forms": RelatednessIndex.from_corpus(PAIRS, form="paper"),
        "different graphs": RelatednessIndex.from_corpus(PAIRS, [("dog", "cat")]),
        "from a corpus": RelatednessIndex.from_graph(GRAPH),
    }
    for cause, other in others.items():
        with pytest.raises(InputError, match=cause):
            RelatednessIndex.merge([usual, other])


def test_processes_share_a_data_set(monkeypatch):
    monkeypatch.setattr(counts, "_CHUNK_CHARACTERS", 1)
    pairs = PAIRS * 150
    data_set = datasets.Dataset.from_list([{"prompt": u, "response": r} for u, r in pairs]).with_format("pandas")
    shared = RelatednessIndex.from_corpus(data_set, num_proc=2)
    assert (shared.counts.pairs, everything(shared)) == (len(pairs), everything(RelatednessIndex.from_corpus(pairs)))
