"""Surprisal: nats a token of the replies alone, under a model that judges. A guard against damaged text."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic
from hf_relatedness.models.likelihood import log_likelihoods

_MOST_TOKENS = 256
_DOCUMENT_START = "<|endoftext|>"  # a chat model's own start token expects a role after it, not text


class Surprisal:
    """An encoder-decoder judges with its encoder's outputs set to zero. A reply is only ever scored once."""

    def __init__(self, name: str, load: Callable[[], tuple[Any, Any]]) -> None:
        self._name = name
        self._load = load
        self._known: dict[str, tuple[float, int]] = {}  # reply -> nats, tokens

    def __call__(self, sample: Sample) -> Statistic:
        model, tokenizer = self._load()
        if new := [text for text in dict.fromkeys(sample.reply_texts) if text not in self._known]:
            options = {"truncation": True, "max_length": _MOST_TOKENS, "split_special_tokens": True}
            ids = tokenizer([text.strip() for text in new], add_special_tokens=False, **options)["input_ids"]
            starts = [[_start(tokenizer)]] * len(new)
            nats = -log_likelihoods(model, starts, ids, zero_encoder=True, progress="surprisal")
            self._known.update(zip(new, zip(nats.tolist(), map(len, ids), strict=True), strict=True))
        nats, tokens = np.array([self._known[text] for text in sample.reply_texts]).T
        dtype = str(model.dtype).removeprefix("torch.")
        signature = f"judge:{self._name}|{dtype}|context:none|over:whole-set|first-tokens:{_MOST_TOKENS}"
        return Statistic.ratio(nats, tokens, signature)


def _start(tokenizer: Any) -> int:
    markers = tokenizer.get_added_vocab().get(_DOCUMENT_START), tokenizer.bos_token_id, tokenizer.eos_token_id
    return next((int(token) for token in markers if token is not None), 0)
