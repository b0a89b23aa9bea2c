"""Texts to vectors, by pooling an encoder's token states."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import tqdm

from hf_relatedness.models.loading import load_encoder

_MOST_TOKENS = 256
_BATCH_TOKENS = 1_024
_LEAST_FILL, _SLACK = 0.8, 3  # how much shorter than a batch's longest text another may be: a share, less some tokens
_Pool = Callable[[Any, Tensor], Tensor]
_LOADED: "WeakValueDictionary[str, SentenceEncoder]" = WeakValueDictionary()


class SentenceEncoder:
    def __init__(self, name: str, device: str | torch.device | None = None) -> None:
        self._model, self._tokenizer = load_encoder(name, device)
        self._tokenizing = threading.Lock()  # a call changes the tokenizer's padding and truncation
        self._embedded: dict[str, NDArray[np.float32]] = {}  # by the last `features`: an index asks for them next
        _LOADED[name] = self

    @staticmethod
    def loaded(name: str) -> "SentenceEncoder":
        """The one that is in use, or else a new one on the CPU."""
        return _LOADED.get(name) or SentenceEncoder(name, "cpu")

    @torch.no_grad()
    def changed(self, changes: Mapping[str, Tensor]) -> "SentenceEncoder":
        """Another, with these added to the weights of the named layers. It shares all other weights."""
        kept = [
            weight for name, weight in self._model.named_parameters() if name.removesuffix(".weight") not in changes
        ]
        other = copy.copy(self)
        other._embedded = {}
        other._model = copy.deepcopy(self._model, {id(weight): weight for weight in kept})
        for name, change in changes.items():
            other._model.get_submodule(name).weight += change.to(self._model.device)
        return other

    def embed(self, texts: Sequence[str], progress: str | None = None) -> NDArray[np.float32]:
        """[texts, size], of unit length. `progress` is the title of a progress bar."""
        known = self._embedded
        if texts and all(text in known for text in texts):
            return np.stack([known[text] for text in texts])
        return self._pooled(texts, _unit_mean, 1, progress)

    def features(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, 6 · size]. Lower layers keep the grammar, and a maximum keeps a word that a mean would drown."""
        embedded, features = np.split(self._pooled(texts, _mean_and_features, 7), [self._model.config.hidden_size], 1)
        self._embedded = dict(zip(texts, embedded, strict=True))
        return features

    @torch.inference_mode()
    def _pooled(
        self, texts: Sequence[str], pool: _Pool, sizes: int, progress: str | None = None
    ) -> NDArray[np.float32]:
        with self._tokenizing:
            ids = self._tokenizer(list(texts), truncation=True, max_length=_MOST_TOKENS)["input_ids"]
        lengths = np.array([len(row) for row in ids])
        vectors = np.empty((len(texts), sizes * self._model.config.hidden_size), dtype=np.float32)
        order = np.argsort(-lengths, kind="stable")  # so that a batch holds little padding
        with tqdm(total=len(texts), desc=progress, unit=" words", disable=progress is None, mininterval=1) as bar:
            while len(order):
                longest = max(1, lengths[order[0]])
                alike = np.count_nonzero(lengths[order[: _BATCH_TOKENS // longest]] > longest * _LEAST_FILL - _SLACK)
                rows, order = np.split(order, [max(1, int(alike))])
                vectors[rows] = pool(*self._states([ids[row] for row in rows])).cpu().numpy()
                bar.update(len(rows))
        return vectors

    def _states(self, ids: list[list[int]]) -> tuple[Any, Tensor]:
        """The model's output, and its mask [texts, tokens, 1]."""
        width, pad = len(ids[0]), self._tokenizer.pad_token_id
        padded = torch.tensor([row + [pad] * (width - len(row)) for row in ids], device=self._model.device)
        mask = (torch.arange(width) < torch.tensor([[len(row)] for row in ids])).to(padded)
        return self._model(input_ids=padded, attention_mask=mask, output_hidden_states=True), mask[..., None]


def _unit_mean(output: Any, mask: Tensor) -> Tensor:
    return torch.nn.functional.normalize((output.last_hidden_state * mask).sum(1), dim=-1)


def _mean_and_features(output: Any, mask: Tensor) -> Tensor:
    """The features are means and maxima over the tokens, after each third of the layers."""
    third = len(output.hidden_states) // 3
    layers = output.hidden_states[third::third]
    means = [(states * mask).sum(1) / mask.sum(1) for states in layers]
    maxima = [states.masked_fill(mask == 0, -torch.inf).amax(1) for states in layers]
    return torch.cat([_unit_mean(output, mask), *means, *maxima], dim=1)
