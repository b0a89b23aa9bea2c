"""Fit the rater in `hf_relatedness/rater` to the examples beside this file, in about a minute.

In `ratings.txt`, a block is a conversation, with " | " between its turns, and then replies of SmolLM2-360M or 1.7B,
each after its rating from 0 to 3. The other files say whether a message brings good or bad news, and which a reply
takes it for. Models wrote the conversations and gave every label.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression

from hf_relatedness.base import terminal
from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.models.sentence_encoder import SentenceEncoder
from hf_relatedness.rater.features import features
from hf_relatedness.rater.model import LANGUAGE, WEIGHTS

# The encoder's thousands of features get this spread, so that the ridge holds them tighter than the few others.
_FOR_MOODS, _FOR_RATINGS = 0.055, 0.018


def text_of(name):
    return (Path(__file__).parent / "examples" / f"{name}.txt").read_text(encoding="utf-8").strip()


def fitted(name, states, others, spread, *targets):
    """One linear layer on the features as they come, with the outputs of a regression for each target."""
    scale = np.concatenate([spread / (states.std(0) + 1e-3), np.ones(others.shape[1])])
    inputs = np.hstack([states, others]) * scale
    mean = inputs.mean(0)
    fits = [LogisticRegression(max_iter=300).fit(inputs - mean, labels) for labels in targets]
    weight, bias = np.vstack([fit.coef_ for fit in fits]), np.concatenate([fit.intercept_ for fit in fits])
    layer = {"weight": weight * scale, "bias": bias - weight @ mean}
    return {f"{name}.{part}": torch.tensor(values, dtype=torch.float32).contiguous() for part, values in layer.items()}


if __name__ == "__main__":
    terminal.quiet_libraries()
    encoder, heads = SentenceEncoder(DEFAULT_ENCODERS[LANGUAGE], "cpu"), {}
    for name in ("message_moods", "reply_moods"):
        moods, texts = zip(*(line.split(" ", 1) for line in text_of(name).splitlines()), strict=True)
        heads |= fitted(name, encoder.features(texts), np.zeros((len(texts), 0)), _FOR_MOODS, moods)

    blocks = [block.splitlines() for block in text_of("ratings").split("\n\n")]
    rows = [(turns.split(" | "), line[2:], int(line[0])) for turns, *lines in blocks for line in lines]
    conversations, replies, ratings = zip(*rows, strict=True)
    found = (own.numpy() for own in features(encoder, heads, conversations, replies))
    save_file(heads | fitted("ratings", *found, _FOR_RATINGS, np.array(ratings) >= 1, np.array(ratings) >= 2), WEIGHTS)
