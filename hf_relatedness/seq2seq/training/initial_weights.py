"""A head start for a new model, from what is known before any step."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray

from hf_relatedness.seq2seq.modeling_recurrent import EMBEDDING_STD, RecurrentSeq2SeqForConditionalGeneration


@torch.no_grad()
def start_from_frequencies(model: RecurrentSeq2SeqForConditionalGeneration, responses: NDArray[np.int32]) -> None:
    """The output bias begins as each word's log frequency, which Adam's small steps would take an epoch to reach."""
    counts = torch.from_numpy(np.bincount(responses, minlength=model.config.vocab_size)) + 0.5
    logs = counts.log()
    model.lm_head.bias.copy_(logs - logs.mean())


@torch.no_grad()
def start_from_vectors(
    model: RecurrentSeq2SeqForConditionalGeneration,
    vocabulary: Mapping[str, int],
    vectors: Mapping[str, NDArray[np.float32]],
) -> None:
    """Words with a vector get it as it is. The others stay random, at the same scale."""
    embeddings = model.encoder.embeddings.weight
    known = torch.from_numpy(np.stack(list(vectors.values())))
    embeddings *= known.square().mean().sqrt() / EMBEDDING_STD
    for token, row in vocabulary.items():
        if token.strip() in vectors:
            embeddings[row] = torch.from_numpy(vectors[token.strip()])
