"""The U of MMI-antiLM: what the model would say next had it been told nothing."""

import inspect
from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.raw_logits import unwrap
from hf_relatedness.likelihood import zeroed


class UnconditionalModel:
    """Runs the model on replies alone, with a cache of its own. Rows with the same reply share one pass."""

    def __init__(self, model: Any, prompt: list[int], zero_encoder: bool) -> None:
        self._model = unwrap(model)
        self._prompt = prompt
        self._zero_encoder = zero_encoder
        self._accepted = inspect.signature(self._model.forward).parameters
        self._encoded: Any = None
        self._replies: Tensor | None = None  # what the cache holds
        self._cache: Any = None

    def forget(self) -> None:
        self._replies = self._cache = self._encoded = None

    @torch.no_grad()
    def next_logits(self, replies: Tensor, blank: int) -> Tensor:
        """[rows, length] with blanks on the left -> [rows, vocabulary]."""
        # Blanks move to the left of the prompt, where they are ordinary padding.
        config, device = self._model.config, self._model.device
        start = [self._model.generation_config.decoder_start_token_id] if config.is_encoder_decoder else self._prompt
        ids = torch.cat([replies.new_tensor(start).expand(len(replies), -1), replies], dim=1)
        ids = ids.gather(1, (ids != blank).byte().argsort(dim=1, stable=True))
        ids, row_of = ids[:, (ids != blank).any(0)].to(device).unique(dim=0, return_inverse=True)

        cache = self._take_cache(ids)
        fresh = slice(None) if cache is None else slice(-1, None)
        mask = ids != blank
        inputs = {"input_ids": (ids * mask)[:, fresh], "attention_mask": mask.long()}
        if config.is_encoder_decoder:
            inputs = {f"decoder_{name}": value for name, value in inputs.items()} | self._encoder_inputs(len(ids))
        optional = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, fresh], "logits_to_keep": 1}
        inputs |= {name: value for name, value in optional.items() if name in self._accepted}
        # `forward` skips the hooks, one of which records the conditional logits of this same step.
        output = self._model.forward(**inputs, cache=cache, use_cache=True, return_dict=True)
        self._replies, self._cache = ids, output.get("cache")
        logits: Tensor = output.logits[:, -1].float()[row_of]
        return logits.to(replies.device)

    def _take_cache(self, ids: Tensor) -> Any:
        """The cache, rearranged so that each row holds all of `ids` but the last token; None if it cannot be."""
        cache, held = self._cache, self._replies
        self._cache = None  # an interrupted pass leaves it half written
        if cache is None or held is None or held.shape[1] != ids.shape[1] - 1:
            return None
        found, parent = (ids[:, None, :-1] == held[None]).all(-1).max(-1)
        if not found.all():
            return None
        cache.reorder_cache(parent)
        return cache

    def _encoder_inputs(self, rows: int) -> dict[str, Any]:
        if self._encoded is None:
            ids = torch.tensor([self._prompt], device=self._model.device)
            encoded = self._model.get_encoder()(input_ids=ids, return_dict=True)
            self._encoded = zeroed(encoded) if self._zero_encoder else encoded
        expanded = {name: part.expand(rows, *part.shape[1:]) for name, part in self._encoded.items()}  # batch-first
        return {"encoder_outputs": type(self._encoded)(**expanded)}
