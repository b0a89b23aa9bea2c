"""Prompts as the inputs of one `generate()` call."""

import inspect
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, DynamicLayer, PreTrainedModel

_FEWEST_TOKENS_SAVED = 64  # below that, a pass of its own costs more than it saves


def batch_inputs(model: Any, prompts: list[list[int]], pad: int, rows_each: int) -> dict[str, Any]:
    """What the prompts begin with, such as the system prompt, is run once, and the padding goes after it.

    `rows_each` is the beams or samples that `generate()` will make of a prompt; it does not expand a cache itself.
    """
    prompts = [prompt or [pad] for prompt in prompts]
    shared = shared_length(prompts)
    rows = len(prompts) * rows_each
    cache = _plain_cache(model) if shared * (rows - 1) >= _FEWEST_TOKENS_SAVED else None
    shared = 0 if cache is None else shared

    side = "right" if model.config.is_encoder_decoder else "left"
    own = pad_sequence([torch.tensor(prompt[shared:]) for prompt in prompts], True, -1, side)
    ids = torch.cat([own.new_tensor(prompts[0][:shared]).expand(len(own), -1), own], dim=1).to(model.device)
    inputs = {"input_ids": ids.masked_fill(ids < 0, pad), "attention_mask": (ids >= 0).long()}
    if cache is None:
        return inputs
    model.base_model(input_ids=ids[:1, :shared], cache=cache, use_cache=True)
    cache.batch_repeat_interleave(rows)
    return inputs | {"cache": cache}


def shared_length(prompts: list[list[int]]) -> int:
    """Of what they all begin with, short of any one's last token, which its reply starts from."""
    first, last = min(prompts), max(prompts)  # what these two share, all do
    limit = min(map(len, prompts)) - 1
    return next((place for place in range(limit) if first[place] != last[place]), limit)


def attends_freely(model: Any) -> bool:
    """Whether masked tokens inside a prompt change nothing: not so for sliding windows or recurrent layers."""
    if not isinstance(model, PreTrainedModel) or model.config.is_encoder_decoder:
        return False
    takes = inspect.signature(model.base_model.forward).parameters
    if getattr(model, "_is_stateful", False) or not {"cache", "position_ids"} <= takes.keys():
        return False
    return all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)


def _plain_cache(model: Any) -> DynamicCache | None:
    settings = model.generation_config
    is_usual = not settings.cache_implementation and settings.use_cache is not False
    return DynamicCache(config=model.config) if is_usual and attends_freely(model) else None
