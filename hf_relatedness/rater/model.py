"""Logistic regressions on a reply's features. `recipes/rater` fits them to the model-labelled examples beside it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch.nn.functional import linear

from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.models.sentence_encoder import SentenceEncoder
from hf_relatedness.rater.features import features

LANGUAGE, VERSION = "en", 1  # new weights get a new version, which a score's signature names
WEIGHTS = Path(__file__).with_name(f"{LANGUAGE}.safetensors")


class Rater:
    """It can be shared between threads."""

    def __init__(self) -> None:
        self._heads = load_file(WEIGHTS)
        self._encoder = SentenceEncoder.loaded(DEFAULT_ENCODERS[LANGUAGE])

    @staticmethod
    @cache
    def loaded() -> "Rater":
        return Rater()

    def chances(self, conversations: Sequence[Sequence[str]], replies: Sequence[str]) -> NDArray[np.float32]:
        """[replies, 2]: that a reader finds each sensible, and good. A conversation's turns end with the user's."""
        found = torch.cat(features(self._encoder, self._heads, conversations, replies), 1)
        chances = linear(found, self._heads["ratings.weight"], self._heads["ratings.bias"]).sigmoid().numpy()
        return np.asarray(chances * np.array([[bool(reply.strip())] for reply in replies]))
