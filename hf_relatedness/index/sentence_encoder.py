"""Texts to vectors, by the mean of an encoder's token states."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm.auto import tqdm

from hf_relatedness.pretrained import load_encoder

_MOST_TOKENS = 256
_BATCH_TOKENS = 1_024
_LEAST_FILL, _SLACK = 0.8, 3  # how much shorter than a batch's longest text another may be: a share, less some tokens


class SentenceEncoder:
    def __init__(self, name: str, device: str | torch.device | None = None) -> None:
        self._model, self._tokenizer = load_encoder(name, device)
        self._tokenizing = threading.Lock()  # a call changes the tokenizer's padding and truncation

    @torch.inference_mode()
    def embed(self, texts: Sequence[str], progress: str | None = None) -> NDArray[np.float32]:
        """[texts, size], of unit length. `progress` is the title of a progress bar."""
        with self._tokenizing:
            ids = self._tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS)["input_ids"]
        lengths = np.array([len(row) for row in ids])
        vectors = np.empty((len(texts), self._model.config.hidden_size), dtype=np.float32)
        order = np.argsort(-lengths, kind="stable")  # so that a batch holds little padding
        with tqdm(total=len(texts), desc=progress, unit=" words", disable=progress is None, mininterval=1) as bar:
            while len(order):
                longest = max(1, lengths[order[0]])
                alike = np.count_nonzero(lengths[order[: _BATCH_TOKENS // longest]] > longest * _LEAST_FILL - _SLACK)
                rows, order = np.split(order, [max(1, int(alike))])
                vectors[rows] = self._embed_batch([ids[row] for row in rows])
                bar.update(len(rows))
        return vectors

    def _embed_batch(self, ids: list[list[int]]) -> NDArray[np.float32]:
        width, pad = len(ids[0]), self._tokenizer.pad_token_id
        padded = torch.tensor([row + [pad] * (width - len(row)) for row in ids], device=self._model.device)
        mask = (torch.arange(width) < torch.tensor([[len(row)] for row in ids])).to(padded)
        states = self._model(input_ids=padded, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(1), dim=-1).cpu().numpy()
