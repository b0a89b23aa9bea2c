"""Against sacrebleu, rouge-score and NLTK, and against cases worked by hand."""

import math
from itertools import islice
from types import SimpleNamespace

import evaluate
import networkx as nx
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.meteor_score import single_meteor_score
from nltk.translate.nist_score import corpus_nist
from rouge_score.rouge_scorer import RougeScorer

import hf_relatedness
from hf_relatedness import InputError, RelatednessIndex, Scorer
from hf_relatedness.data.dialogue import read_pairs
from hf_relatedness.metrics import meteor
from hf_relatedness.metrics.wordnet import installed_wordnet
from hf_relatedness.text import sentences
from hf_relatedness.text.words import split

NO_SYNONYMS = SimpleNamespace(synsets=lambda _: ())
PAIRS = [("my dog", "a bone"), ("my dog", "a walk"), ("my cat", "a fish"), ("the sea", "fish fish")]
GRAPH = nx.Graph([("dog", "bone"), ("bone", "skeleton"), ("skeleton", "ghost"), ("cat", "fish")])

needs_wordnet = pytest.mark.skipif(installed_wordnet() is None, reason="no WordNet is installed")


def report(replies, utterances=None, references=None, **options):
    return Scorer(words_only=True, **options).compare({"it": replies}, utterances, references)


def scores(*texts, **options):
    return report(*texts, **options).scores["it"]


def peers(replies, references, language="en", wordnet=NO_SYNONYMS):
    said, wanted = ([split(text, language) for text in texts] for texts in (replies, references))
    joined = [" ".join(words) for words in said], [[" ".join(words) for words in wanted]]
    rouge = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=lambda text: split(text, language)))
    expected = {
        f"bleu-{n}": sacrebleu.BLEU(tokenize="none", max_ngram_order=n).corpus_score(*joined).score for n in (1, 2)
    }
    f1 = [rouge.score(*pair)["rougeL"].fmeasure for pair in zip(references, replies, strict=True)]
    expected["rouge-l"] = 100 * sum(f1) / len(f1)
    if longest := min(5, max(map(len, said))):  # NLTK divides by zero at longer orders
        expected["nist"] = corpus_nist([[words] for words in wanted], said, longest)
    if language == "en":
        each = [single_meteor_score(*pair, wordnet=wordnet) for pair in zip(wanted, said, strict=True)]
        expected["meteor"] = 100 * sum(each) / len(each)
    return expected


def assert_agree(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def texts(fewest):
    return st.lists(st.sampled_from(["a", "dog", "Dogs", "ran", "don't", "it,"]), min_size=fewest, max_size=9).map(
        " ".join
    )


@given(st.lists(st.tuples(texts(0), texts(1)), min_size=1, max_size=8))
def test_any_texts_agree_with_the_peers(pairs):
    replies, references = zip(*pairs, strict=True)
    assert_agree(scores(replies, None, references, synonyms=False, language="en"), peers(replies, references))


@pytest.mark.parametrize(("corpus", "language"), [("self-dialogue", "en"), ("real-persona-chat", "ja")])
def test_real_replies_agree_with_the_peers(data, corpus, language):
    replies, references = zip(*islice(read_pairs(data / corpus / "test.jsonl.gz"), 1_000), strict=True)
    expected = peers(replies, references, language, installed_wordnet() or NO_SYNONYMS)
    assert min(expected.values()) > 0.1
    assert_agree(scores(replies, None, references), expected)


def test_length_and_dist_are_over_the_whole_set():
    found = report(["I like it.", "i like it", "I like, like dogs!", ""])
    assert_agree(found.scores["it"], {"length": 10 / 4, "dist-1": 100 * 4 / 10, "dist-2": 100 * 4 / 7})
    assert "over:whole-set" in found.signatures["dist-2"]


def test_echo_and_repeats_count_content_words():
    found = scores(["The dog, the DOG and a cat", "the the sea", ""], ["my dog", "the dog", "a cat"])
    assert_agree(found, {"echo": 100 * 2 / 4, "repeats": 100 / 3})


def test_sentence_pmi_is_eq_13_ungated_and_signed():
    index = RelatednessIndex.from_corpus(PAIRS, GRAPH)  # the default form, whose smoothing the metric ignores
    by_hand = {
        ("my dog", "walk"): 1,  # dog: (1/4) / (2/4 · 1/4), though the graph has no path
        ("my dog", "bone bone zebra"): (1 + 1 + 0) / 3,
        ("my", "fish"): math.log2((1 / 4) / (3 / 4 * 2 / 4)),  # negative
        ("my dog", "fish"): 0,  # dog never met it, and 0 is the higher
        ("zebra", "fish"): 0,
        ("", "fish"): 0,
        ("my dog", ""): 0,
    }
    utterances, replies = zip(*by_hand, strict=True)
    assert index.score_replies(utterances, replies) == pytest.approx(list(by_hand.values()))
    assert scores(replies, utterances, index=index)["pmi"] == pytest.approx(sum(by_hand.values()) / 7)


@pytest.mark.parametrize("pairs_at_a_time", [1, 1_000])
@given(st.data())
def test_ent_is_a_count_of_short_paths(pairs_at_a_time, data):
    words = st.sampled_from([f"w{number}" for number in range(12)])
    graph = nx.Graph(
        data.draw(st.lists(st.tuples(words, words).filter(lambda e: e[0] != e[1]), min_size=1, max_size=14))
    )
    rows = data.draw(st.lists(st.tuples(st.lists(words, max_size=3), st.lists(words, max_size=6)), min_size=1))
    near = dict(nx.all_pairs_shortest_path_length(graph, 2))
    expected = sum(any(y in near.get(x, ()) for x in asked) for asked, said in rows for y in said) / len(rows)
    utterances, replies = ([" ".join(row[side]) for row in rows] for side in (0, 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sentences, "_PAIRS_AT_A_TIME", pairs_at_a_time)
        found = scores(replies, utterances, index=RelatednessIndex.from_graph(graph), language="en")
    assert found["ent"] == pytest.approx(expected)


def test_ent_by_hand():
    index = RelatednessIndex.from_graph(GRAPH)
    assert scores(["my dog bone skeleton ghost bone", "bone"], ["my dog", "cat"], index=index)["ent"] == 4 / 2


def test_japanese_gets_real_scores():
    found = report(["猫が好きです。"], None, ["犬が好きです。"])
    assert_agree(found.scores["it"], {"length": 4, "bleu-1": 75, "bleu-2": 100 * (3 / 4 * 2 / 3) ** 0.5, "rouge-l": 75})
    assert "unidic-lite" in found.signatures["bleu-1"]
    assert scores(["走った"], None, ["走る"])["meteor"] > 0 == scores(["走った"], None, ["走る"])["bleu-1"]


def test_empty_replies_score_as_empty_and_rows_stay_aligned():
    references = ["red fox", "blue whale", "green frog"]
    assert_agree(scores(["", "blue whale", "…"], None, references), {"rouge-l": 100 / 3, "bleu-1": 100 * math.exp(-2)})
    assert set(scores(["", "", ""], references, references).values()) == {0}


def test_rows_with_no_reference_count_only_where_none_is_needed():
    found = report(["red fox", "a b c d"], None, ["red fox", ""])
    assert_agree(found.scores["it"], {"length": 3, "bleu-2": 100, "rouge-l": 100})
    assert "rows:1/2" in found.signatures["rouge-l"]


@needs_wordnet
def test_meteor_says_when_it_has_synonyms():
    with_them, without = (report(["a big car"], None, ["a big auto"], synonyms=flag) for flag in (True, False))
    assert with_them.scores["it"]["meteor"] == pytest.approx(100 * (1 - 0.5 / 27))
    assert without.scores["it"]["meteor"] == pytest.approx(100 * 2 / 3 * (1 - 0.5 / 8))
    assert "synonyms:wordnet-3.0" in with_them.signatures["meteor"]
    assert "synonyms:none" in without.signatures["meteor"]


def test_meteor_never_loses_its_synonyms_silently(monkeypatch):
    monkeypatch.setattr(meteor, "installed_wordnet", lambda: None)
    found = report(["a big car"], None, ["a big auto"])
    assert "variant:nltk" in found.signatures["meteor"]
    assert "synonyms:none" in found.signatures["meteor"]
    assert "without synonyms" in str(found)
    with pytest.warns(UserWarning, match="without synonyms"):
        hf_relatedness.Meteor().compute(predictions=["a car"], references=["an auto"])


def test_a_measure_of_relevance_brings_its_guards():
    assert Scorer(["pmi"]).metrics == ["length", "pmi", "echo", "repeats", "surprisal"]
    assert Scorer(["dist-2"]).metrics == ["dist-2"]


@pytest.mark.filterwarnings("ignore:METEOR")
def test_the_evaluate_modules_give_the_same_scores_in_batches_and_combined():
    index = RelatednessIndex.from_corpus(PAIRS, GRAPH)
    columns = {
        "predictions": ["a dog bone", "fish fish"],
        "utterances": ["my dog", "my cat"],
        "references": ["a bone", "no"],
    }
    expected, found = scores(*columns.values(), index=index), {}
    names = [
        "Length",
        "Distinct",
        "Bleu",
        "RougeL",
        "Nist",
        "Meteor",
        "SentencePMI",
        "RelatedEntities",
        "Echo",
        "Repeats",
    ]
    modules = [getattr(hf_relatedness, name)(index=index) for name in names]
    for module in modules:
        assert isinstance(module, evaluate.Metric)
        for row in (0, 1):
            module.add_batch(**{name: columns[name][row : row + 1] for name in module.features})
        result = module.compute()
        assert list(result.pop("signatures")) == list(result)
        found |= result
    assert found == expected
    assert_agree(evaluate.combine(modules).compute(**columns), expected)


def test_bad_calls_name_the_cause():
    with pytest.raises(InputError, match="1 for the replies of it, 2 for references"):
        report(["a"], None, ["a", "b"])
    with pytest.raises(InputError, match="no replies"):
        report([])
    with pytest.raises(InputError, match="must be one of length"):
        Scorer(["bleu-9"])
    with pytest.raises(InputError, match="cannot compute pmi: there is no index"):
        hf_relatedness.SentencePMI().compute(predictions=["a"], utterances=["b"])
    with pytest.raises(InputError, match="list of texts"):
        hf_relatedness.Distinct().compute(predictions="hello there")
    assert hf_relatedness.RougeL().compute(predictions=["a b"], references=[["a b"]])["rouge-l"] == 100
    with pytest.raises(InputError, match="one reference, not 2"):
        hf_relatedness.Bleu().compute(predictions=["a", "b"], references=["a", ["b", "c"]])
    with pytest.raises(InputError, match="no option 'langauge'"):
        hf_relatedness.Bleu(langauge="ja")
    with pytest.raises(InputError, match="seem to be in ja and the index in en"):
        report(["猫が好きです。"], index=RelatednessIndex.from_graph(GRAPH))
