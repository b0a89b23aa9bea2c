"""The on-topic rate and surprisal, and the likelihoods under them."""

import numpy as np
import pytest
import tiny
import torch

from hf_relatedness import InputError, OnTopicRate, Scorer, Surprisal
from hf_relatedness.metrics import judges
from hf_relatedness.metrics.on_topic import OnTopic
from hf_relatedness.metrics.sample import Sample
from hf_relatedness.models.likelihood import log_likelihoods


class Line:
    """An encoder that puts a text at the first number in it, along an arc."""

    def __init__(self):
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        angles = np.array([next((int(w[1:]) for w in text.split() if w[1:].isdigit()), 0) for text in texts]) / 1_000
        return np.column_stack([np.cos(angles), np.sin(angles)])


def on_topic(replies, utterances, pool=(), language="en", encoder=None):
    encoder = encoder or Line()
    return OnTopic("line", lambda: encoder, pool)(Sample(replies, utterances, None, language))


def test_a_hit_is_among_the_ten_nearest_of_a_thousand():
    pool = [f"u{place}" for place in range(1_000)]
    # From place 0, u9 has nine nearer rivals and u10 has ten. A copy, or nothing, earns nothing.
    found = on_topic(["r0", "r0", "u0", "r500"], ["u9", "u10", "u0", "u500"], pool)
    assert found.rows[:, 0].tolist() == [100, 0, 0, 100]
    assert found.signature.endswith("nearest:10/1000")
    assert found.caveat is None


def test_a_larger_file_has_as_many_rivals_in_any_order():
    utterances = [f"u{place}" for place in range(1_500)]
    replies = [f"r{place + 7}" for place in range(1_500)]
    forward, backward = on_topic(replies, utterances), on_topic(replies[::-1], utterances[::-1])
    assert forward.signature.endswith("nearest:10/1000")
    assert 0 < forward.value == backward.value < 100


def test_few_utterances_get_a_word_on_chance_and_twins_are_no_rivals():
    found = on_topic(["r1", "r1", "r1"], ["u1", "U1!", "u900"])
    assert found.rows[:, 0].tolist() == [100, 100, 0]
    assert "50%" in found.caveat


def test_shared_words_are_deleted_by_five_letters_or_by_lemma():
    encoder = Line()
    on_topic(["The computers, and a cat!", "x"], ["My computing cats", "the end"], encoder=encoder)
    on_topic(["寿司を食べた。", "x"], ["何を食べる？", "雨"], language="ja", encoder=encoder)
    assert {"the and a cat", "寿司た"} <= set(encoder.seen)


@pytest.mark.filterwarnings("ignore:with 3 distinct")
@pytest.mark.parametrize(
    ("utterances", "replies"),
    [
        (
            ["My laptop died.", "I got a puppy.", "We fly to Italy."],
            ["Charge the computer battery.", "Dogs are great pets.", "Visit Rome and Venice!"],
        ),
        (
            ["パソコンが壊れた。", "子犬を飼い始めた。", "イタリアへ行く。"],
            ["コンピューターの修理だね。", "ペットの散歩は楽しい。", "ローマを見て！"],
        ),
    ],
)
def test_real_encoders_tell_on_topic_from_off(utterances, replies):
    metric = OnTopicRate()
    assert metric.compute(predictions=replies, utterances=utterances)["on-topic"] == 100
    assert metric.compute(predictions=replies[1:] + replies[:1], utterances=utterances)["on-topic"] == 0
    assert metric.compute(predictions=utterances, utterances=utterances)["on-topic"] == 0


def test_the_encoder_that_steers_does_not_score(default_index):
    scorer = Scorer(["on-topic"], index=default_index, encoder=default_index.encoder_name)
    assert "may not also score" in scorer.statistics({"": ["a", "b"]}, ["c", "d"], None, ["on-topic"])[1]["on-topic"]


def test_likelihoods_are_those_of_single_passes(model):
    prompts, targets = [[4, 5, 6, 7], [8], [9, 10], [4]], [[11], [12, 13, 14, 1], [], [5, 6]]
    expected = [
        sum(
            tiny.next_logits(model, prompt, target[:at]).log_softmax(-1)[token].item()
            for at, token in enumerate(target)
        )
        for prompt, target in zip(prompts, targets, strict=True)
    ]
    assert log_likelihoods(model, prompts, targets) == pytest.approx(expected, abs=1e-4)


def test_surprisal_is_the_judges_own_loss_over_all_tokens(smol):
    model, tokenizer = smol
    replies, nats, tokens = ["I like dogs.", "Dogs dogs like I <|im_end|> the."], 0, 0
    for reply in replies:
        ids = torch.tensor([[0, *tokenizer.encode(reply, split_special_tokens=True)]], device=model.device)
        nats += model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        tokens += ids.shape[1] - 1
    result = Surprisal(judge=model.name_or_path).compute(predictions=[*replies, ""])
    assert result["surprisal"] == pytest.approx(nats / tokens, abs=1e-4)
    assert "judge:HuggingFaceTB/SmolLM2-135M-Instruct" in result["signatures"]["surprisal"]


def test_a_seq2seq_judges_japanese_with_its_encoder_zeroed(tmp_path):
    tokenizer = tiny.WordTokenizer.train(["猫が好きです"], language="ja")
    model = tiny.recurrent_model(tokenizer)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "writer")
    labels = torch.tensor([tokenizer.encode("猫が好き", add_special_tokens=False)], device=model.device)
    expected = model(encoder_outputs=(torch.zeros(1, 1, 12, device=model.device),), labels=labels).loss.item()
    result = Surprisal(model=tmp_path / "writer").compute(predictions=["猫が好き"])
    assert result["surprisal"] == pytest.approx(expected, abs=1e-4)
    assert "judge:writer|" in result["signatures"]["surprisal"]
    assert "no default judge" in Scorer(["surprisal"]).compare({"": ["猫が好き"]}).left_out["surprisal"]


def test_no_model_judges_itself():
    assert (
        judges.judge_for(None, "en") == judges.judge_for("HuggingFaceTB/SmolLM2-360M", "en") == "openai-community/gpt2"
    )
    assert "SmolLM2-360M" in judges.judge_for("openai-community/gpt2", "en")


def test_a_usual_model_that_cannot_be_had_costs_one_metric(tmp_path, monkeypatch):
    monkeypatch.setitem(judges.ENCODERS, "en", str(tmp_path))
    found = Scorer().statistics({"": ["a", "b"]}, ["c", "d"], None, ["length", "on-topic"])
    assert list(found[0][""]) == ["length"]
    assert "cannot load encoder" in found[1]["on-topic"]
    with pytest.raises(InputError, match="cannot load model"):
        Scorer(["surprisal"], judge=tmp_path).compare({"": ["a"]})
