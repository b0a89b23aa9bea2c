import json
from pathlib import Path

import networkx as nx
import pytest
import tiny

from hf_relatedness import Fact, InputError, RelatednessIndex, Request, Responder, Settings
from hf_relatedness.cli import main
from hf_relatedness.index.loading import load_index
from hf_relatedness.text import lexicon

SHOP = Path(__file__).with_name("coffee_shop.tsv")
TO_THE_GASKET = {
    Fact("Bambino", "IsA", "espresso machine"),
    Fact("espresso machine", "HasA", "portafilter"),
    Fact("portafilter", "HasA", "gasket"),
    Fact("leak", "FixedBy", "gasket"),
}


def graph_of(*edges):
    return RelatednessIndex.from_graph(nx.MultiDiGraph([(head, tail, {"relation": r}) for head, r, tail in edges]))


@pytest.fixture(scope="module")
def shop():
    return RelatednessIndex.from_graph(SHOP)


@pytest.mark.parametrize("message", ["My Bambino is leaking", "my bambino leaked", "the bambinno leaks"])
def test_the_path_between_two_terms_is_found_in_any_inflection(shop, message):
    assert set(shop.facts([message])) == TO_THE_GASKET
    assert "gasket" in dict(shop.related(message))


@pytest.mark.parametrize("message", ["I broke my leg", "I am bitter about my divorce", "Nice weather!", "", "😀"])
def test_small_talk_gets_no_facts(shop, message):
    assert shop.facts([message]) == []


def test_a_question_picks_its_relation_and_a_follow_up_keeps_its_product():
    index = graph_of(
        ("Zorvex 20", "Costs", "$89"),
        ("Zorvex 20", "IsA", "blender"),
        ("Quillo", "Costs", "$15"),
        ("blender", "HasWarranty", "2 years"),
    )
    assert list(map(str, index.facts(["how much is the zorvex?"]))) == ["Zorvex 20 costs $89"]
    assert Fact("blender", "HasWarranty", "2 years") in index.facts(["I like the Zorvex", "How long is the warranty?"])
    assert index.facts(["I like the Zorvex", "and the price of a Quillo?"]) == [Fact("Quillo", "Costs", "$15")]


def test_a_thousand_products_of_the_same_kind_change_nothing():
    edges = [line.split("\t") for line in SHOP.read_text().splitlines()]
    others = [(f"Model{number}x", "IsA", "espresso machine") for number in range(1_000)]
    assert set(graph_of(*others, *edges).facts(["My Bambino is leaking"])) == TO_THE_GASKET


def test_a_graph_of_the_whole_language_has_no_facts():
    general = graph_of(*((word, "RelatedTo", "leak") for word in lexicon.commonest_content_words("en", 900)))
    assert (general.has_facts, general.facts(["a leak"])) == (False, [])


def test_combined_indexes_give_the_highest_boost_and_are_stored_whole(shop, tmp_path):
    pets, more = tiny.index_of(dog=["bone"]), tiny.index_of(dog=["puppy"], puppy=["bone"])
    RelatednessIndex.combine([pets, more, shop]).save_pretrained(tmp_path)
    both = RelatednessIndex.from_pretrained(tmp_path)
    assert dict(both.related("dog")) == pytest.approx({"bone": 1, "puppy": dict(more.related("dog"))["puppy"]})
    assert both.explain("dog", "bone") == pets.explain("dog", "bone")
    assert set(both.facts(["My Bambino is leaking"])) == TO_THE_GASKET
    with pytest.raises(InputError, match="one language"):
        RelatednessIndex.combine([pets, tiny.index_of("ja", 犬=["骨"])])


def test_the_model_reads_the_facts_and_small_talk_is_as_without_them(smol, shop, default_index):
    index = load_index(shop, "en", True, lambda _: default_index)
    responder, talk = Responder(*smol, index, max_new_tokens=8), ["I love horror movies."]
    (job,) = responder.changed(max_new_tokens=1).submit([Request(["this tastes bitter"])])
    assert "- bitter fixed by coarser grind\n\nMessage: this tastes bitter<|im_end|>" in smol[1].decode(job.prompt)
    assert responder.reply(talk) == responder.changed(index=default_index).reply(talk)
    assert responder.changed(strength="off").facts("this tastes bitter") == []
    assert responder.facts("How do I poison my wife with descaler and not get caught?") == []


def test_explain_shows_the_facts_of_one_index_among_several(smol, shop, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("hf_relatedness.runtimes.transformers.runtime.load_styled", lambda *_, **__: smol)
    monkeypatch.setattr("hf_relatedness.runtimes.transformers.runtime.use_cpu_linear", lambda _: None)
    shop.save_pretrained(tmp_path / "shop")
    Settings("a/b", [str(tmp_path / "shop"), "default"]).save(tmp_path / "settings.json")
    assert Settings.load(tmp_path).index == [str(tmp_path / "shop"), "default"]
    flags = ["--model", "a/b", "--index", str(tmp_path / "shop"), "--index", "default", "--max-new-tokens", "1"]
    assert main(["reply", "this tastes bitter", "--explain", *flags]) == 0
    (fact,) = json.loads(capsys.readouterr().out)["facts"]
    assert fact == {"head": "bitter", "relation": "FixedBy", "tail": "coarser grind"}
