"""Training a few rows of the embeddings. peft copies the whole matrix at each call, and takes a gradient of it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from peft.tuners.trainable_tokens import TrainableTokensLayer
from torch import Tensor, nn


@contextmanager
def token_rows_by_hook(model: nn.Module) -> Iterator[None]:
    """peft's layer is switched off, and a forward hook lays the trained rows over its base layer's output."""
    with ExitStack() as stack:
        for layer in model.modules():
            if isinstance(layer, TrainableTokensLayer) and len(layer.active_adapters) == 1 and not layer.merged:
                hook = {nn.Embedding: _look_up, nn.Linear: _project}.get(type(layer.base_layer))
                if hook and not layer.disable_adapters and _rows_of(layer).requires_grad:
                    layer.enable_adapters(False)
                    stack.callback(layer.enable_adapters, True)
                    stack.enter_context(layer.register_forward_hook(hook))
                    _rows_of(layer).requires_grad_()
        yield


def _rows_of(layer: Any) -> Any:
    return layer.trainable_tokens_delta[layer.active_adapters[0]]


def _trained(layer: Any) -> tuple[Tensor, Tensor]:
    """The tokens, and their rows."""
    weight = layer.base_layer.weight
    return torch.tensor(layer.token_indices[layer.active_adapters[0]], device=weight.device), _rows_of(layer).to(weight)


def _look_up(layer: Any, given: tuple[Tensor, ...], vectors: Tensor) -> Tensor:
    tokens, rows = _trained(layer)
    is_trained, row = (given[0][..., None] == tokens).max(-1)
    return torch.where(is_trained[..., None], rows[row], vectors)


def _project(layer: Any, given: tuple[Tensor, ...], logits: Tensor) -> Tensor:
    (tokens, rows), bias = _trained(layer), layer.base_layer.bias
    return logits.index_copy_(-1, tokens, nn.functional.linear(given[0], rows, None if bias is None else bias[tokens]))
