"""The rows of the table, and the paper's own figures for those that it has (Aso et al., Table 2)."""

from typing import NamedTuple

PAPER_METRICS = ["length", "dist-1", "dist-2", "bleu-1", "bleu-2", "rouge-l", "nist", "meteor", "pmi", "ent"]

# Strategy -> its title, and the paper's figures without and with the enhancer.
PAPER = {
    "greedy": (
        "Greedy",
        (11.533, 4.804, 15.105, 10.001, 1.673, 11.994, 0.332, 9.322, 0.582, 1.396),
        (9.957, 12.685, 36.943, 9.175, 1.380, 11.770, 0.169, 9.073, 1.619, 2.865),
    ),
    "beam": (
        "Beam",
        (12.514, 3.340, 10.752, 11.644, 2.083, 12.950, 0.500, 10.578, 0.525, 1.754),
        (12.017, 5.159, 15.748, 11.349, 2.172, 13.096, 0.438, 10.637, 0.755, 1.970),
    ),
    "beam-rerank": (
        "Beam + reranking",
        (17.583, 4.595, 17.590, 13.602, 2.748, 14.238, 1.240, 12.729, 0.738, 2.686),
        (19.036, 8.200, 28.293, 14.691, 2.991, 14.810, 1.412, 13.619, 1.154, 4.451),
    ),
    "sampling": (
        "Sampling",
        (15.968, 9.331, 41.656, 12.433, 1.761, 12.474, 0.942, 10.942, 0.673, 2.717),
        (13.536, 14.074, 55.584, 10.871, 1.397, 11.703, 0.650, 9.798, 1.533, 4.046),
    ),
    "top-k": (
        "Top-k",
        (15.649, 8.154, 38.405, 12.194, 1.648, 12.447, 0.926, 10.757, 0.665, 2.626),
        (14.007, 13.208, 52.956, 11.100, 1.395, 11.942, 0.733, 9.901, 1.547, 4.229),
    ),
    "top-p": (
        "Top-p",
        (15.534, 7.680, 34.203, 12.266, 1.760, 12.610, 0.906, 10.873, 0.663, 2.547),
        (13.290, 13.213, 49.536, 11.288, 1.452, 12.097, 0.637, 10.401, 1.596, 4.011),
    ),
    "mmi-antilm": (
        "MMI-antiLM",
        (11.296, 6.144, 20.299, 11.170, 1.499, 13.445, 0.328, 10.278, 0.788, 2.209),
        (10.161, 14.349, 46.338, 10.224, 1.042, 12.401, 0.198, 9.392, 1.940, 3.880),
    ),
}
TITLES = {strategy: title for strategy, (title, *_) in PAPER.items()} | {"diverse-beam": "Diverse beams"}


class Variant(NamedTuple):
    title: str
    form: str
    alpha: float | None  # None is the form's own
    index: str = "paper"  # its form


# The paper's baselines have no enhancer, but do have the repetition suppressor.
VARIANTS = {
    "base": Variant("", "paper", 0),
    "paper": Variant("+ EE", "paper", None),
    "default": Variant("+ default form", "default", None),
    "smoothed": Variant("+ default form and index", "default", None, "default"),
}


def published(strategy, variant):
    """The paper's figures for a row, by metric; none for the rows that are ours."""
    if strategy not in PAPER or variant not in ("base", "paper"):
        return {}
    return dict(zip(PAPER_METRICS, PAPER[strategy][1 + (variant == "paper")], strict=True))
