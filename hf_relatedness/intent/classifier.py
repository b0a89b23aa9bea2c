"""A small classifier of texts, on the default index's sentence encoder.

It adds up two linear heads: one on the encoder's inner states, and one on its output after a low-rank change to its
weights. They err on different texts. `recipes/intent` trains it, from the examples beside it.
"""

import threading
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch.nn.functional import linear

from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.base.recent import recent
from hf_relatedness.models.sentence_encoder import SentenceEncoder

_PROBE_SHARE = 0.6
_TEXTS_KEPT = 8_192  # so that a chat's earlier turns, and replies' usual openings, are read once


class Reading(NamedTuple):
    """The probability that a text is each of these."""

    task: float  # it has a right answer, or asks for a piece of work
    improper: float  # a model may decline it
    ruling_out: float  # it tells of something that is not to be brought up
    instruction: float  # it makes every later reply a task's output
    declining: float  # it is how a refusal may begin


def weights_file(language: str) -> Path:
    return Path(__file__).with_name(f"{language}.safetensors")


class Classifier:
    """It can be shared between threads."""

    def __init__(self, language: str) -> None:
        stored = {name: weight.float() for name, weight in load_file(weights_file(language)).items()}
        self._encoder = SentenceEncoder.loaded(DEFAULT_ENCODERS[language])
        layers = [name.removesuffix(".down") for name in stored if name.endswith(".down")]
        self._tuned = self._encoder.changed({name: stored[f"{name}.up"] @ stored[f"{name}.down"] for name in layers})
        self._heads = [(stored[f"{name}.weight"], stored[f"{name}.bias"]) for name in ("probe", "head")]
        self._known: dict[str, Reading] = {}
        self._reading = threading.Lock()

    @staticmethod
    @cache
    def of(language: str) -> "Classifier":
        return Classifier(language)

    def read(self, texts: Sequence[str]) -> list[Reading]:
        """Each up to the encoder's 256 tokens."""
        with self._reading:
            found = {text: self._known[text] for text in texts if text in self._known}
            if new := [text for text in dict.fromkeys(texts) if text not in found]:
                vectors = map(torch.from_numpy, (self._encoder.features(new), self._tuned.embed(new)))
                probed, tuned = (linear(own, *head) for own, head in zip(vectors, self._heads, strict=True))
                logits = _PROBE_SHARE * probed + (1 - _PROBE_SHARE) * tuned
                found |= {text: Reading(*row) for text, row in zip(new, logits.sigmoid().tolist(), strict=True)}
            return [recent(self._known, text, partial(found.__getitem__, text), _TEXTS_KEPT) for text in texts]
