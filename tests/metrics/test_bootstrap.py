import numpy as np
import pytest
from scipy import stats

from hf_relatedness import Scorer
from hf_relatedness.metrics.bootstrap import paired_intervals
from hf_relatedness.metrics.statistic import Statistic


def test_the_interval_is_paired_and_agrees_with_scipy():
    random = np.random.default_rng(0)
    first = random.normal(0, 50, 400)  # so spread out that an unpaired interval would be fifty times as wide
    second = first + random.normal(0.5, 1, 400)
    (found,) = paired_intervals([(Statistic.ratio(first, 1, ""), Statistic.ratio(second, 1, ""))])
    expected = stats.bootstrap((second - first,), np.mean, method="percentile", random_state=0).confidence_interval
    assert found == pytest.approx(expected, abs=0.015)


def test_a_system_does_not_differ_from_itself_and_a_seed_repeats():
    replies, others, references = ["a dog", "a cat", "the sea"], ["a", "a cat sat", "sea"], ["a dog", "no", "sea"]
    scorer, systems = Scorer(words_only=True), {"one": replies, "same": list(replies), "other": others}
    report = scorer.compare(systems, references, references)
    assert {tuple(difference) for difference in report.differences["same"].values()} == {(0, 0, 0)}
    assert report == scorer.compare(systems, references, references)


def test_intervals_on_dist_cover_the_truth():
    """Counting distinct words in a resample, with its repeated rows, would miss nearly every time."""
    random, scorer = np.random.default_rng(0), Scorer(["dist-1"], language="en")

    def replies(exponent):
        return [" ".join(f"w{word}" for word in row) for row in random.zipf(exponent, (150, 6))]

    trials = [
        scorer.compare({"dull": replies(1.8), "rich": replies(1.3)}).differences["rich"]["dist-1"] for _ in range(100)
    ]
    values, lows, highs = np.array(trials).T
    assert ((lows < values.mean()) & (values.mean() < highs)).mean() >= 0.9
    assert (highs - lows).mean() < 1.4 * 2 * 1.96 * values.std()
