"""A model part-way through several texts, which go on by a token each, and can be reordered or dropped."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache

from hf_relatedness.models.inputs import Ids, arguments_of, attends_freely, cache_argument, padded
from hf_relatedness.tokens.prefixes import common_length, shared_length

_FEWEST_TOKENS_SAVED = 32  # below that, a pass of its own costs more than it saves
_MOST_PADDING = 128  # tokens in a pass; on a CPU, more cost as much as another pass


class PromptCache:
    """The keys and values of the last text that one model read. The next starts where the two part."""

    def __init__(self) -> None:
        self._held: tuple[Ids, list[tuple[Tensor, Tensor]]] = (), []

    def store(self, ids: Ids, cache: Any) -> None:
        """A `DynamicCache` never writes into its tensors, so these stay whole whatever becomes of it."""
        self._held = ids, [(layer.keys, layer.values) for layer in cache.layers]

    def shared_by(self, model: Any, prompts: Sequence[Ids]) -> Any:
        """A cache of one row, which holds as much of the prompts' common beginning as is worth it."""
        shared, (ids, layers) = prompts[0][: shared_length(prompts)], self._held
        known = common_length(ids, shared)
        cache = DynamicCache([(keys[:, :, :known], values[:, :, :known]) for keys, values in layers] if known else None)
        if (len(shared) - known) * (len(prompts) - 1) >= _FEWEST_TOKENS_SAVED:
            rest = torch.tensor([shared[known:]], device=model.device)
            model.base_model(input_ids=rest, use_cache=True, **{cache_argument(model): cache})
            self.store(shared, cache)
        return cache


class ModelRows(ABC):
    """The model is called through `forward`, which skips its own hooks: one of those records the logits of a step."""

    logits: Tensor  # [rows, vocabulary]: of each row's next token; the caller's to change until `advance`
    _cache: Any

    @property
    def can_go_on(self) -> bool:
        """Not so for a model that keeps no cache."""
        return hasattr(self._cache, "reorder_cache")

    @abstractmethod
    def advance(self, tokens: Tensor) -> None:
        """Read one more token [rows, 1] in each row."""

    @abstractmethod
    def keep(self, rows: Tensor, same_prompts: bool = False) -> None:
        """Go on with these rows, in this order. `same_prompts` promises that each place keeps its prompt."""


class CausalRows(ModelRows):
    """Equal prompts are run once, and so is what all begin with, such as a system prompt; padding goes after that."""

    def __init__(self, model: Any, prompts: Sequence[Ids], kept: PromptCache | None = None) -> None:
        distinct = sorted(dict.fromkeys(map(tuple, prompts)), key=len, reverse=True)
        self._model, self._kept = model, kept or PromptCache()
        self._cache = self._kept.shared_by(model, distinct) if attends_freely(model) else None
        known = 0 if self._cache is None else self._cache.get_seq_length()
        self._lone_row = None if self._cache is None or len(prompts) > 1 else distinct[0][:known]  # what it has read
        ids, mask = padded([prompt[known:] for prompt in distinct], model.device, "left")
        self._mask, self._is_padded = pad(mask, (known, 0), value=1), len(distinct[0]) > len(distinct[-1])
        self._read(ids if self._cache is None else self._read_longest(ids, known))
        places = {prompt: place for place, prompt in enumerate(distinct)}
        if (order := [places[tuple(prompt)] for prompt in prompts]) != list(range(len(prompts))):
            self.keep(rows := torch.tensor(order, device=model.device))
            self.logits = self.logits[rows]

    def advance(self, tokens: Tensor) -> None:
        self._mask = pad(self._mask, (0, 1), value=1)
        self._read(tokens)

    def keep(self, rows: Tensor, same_prompts: bool = False) -> None:
        self._mask, self._lone_row = self._mask[rows], None
        self._cache.reorder_cache(rows)

    def _read_longest(self, ids: Tensor, known: int) -> Tensor:
        """Read the first columns without the rows that are still padding there, and return the other columns."""
        done, padding, held = 0, 0, 1
        starts = (self._mask == 0).sum(1).tolist() if ids.is_cpu else []
        for rows, start in enumerate(starts):
            if (padding := padding + start - done) > _MOST_PADDING:
                self._widen(held, rows)
                seen = self._mask[:rows, : known + start]
                inputs = {"attention_mask": seen, "position_ids": _positions(seen, start - done), "use_cache": True}
                self._model.base_model(ids[:rows, done:start], **inputs, **{cache_argument(self._model): self._cache})
                done, padding, held = start, 0, rows
        self._widen(held, len(ids))
        return ids[:, done:]

    def _widen(self, held: int, rows: int) -> None:
        """The new rows are copies of the first, of which their mask shows only the shared beginning."""
        if rows > held:
            self._cache.reorder_cache(torch.tensor([*range(held), *[0] * (rows - held)]))

    def _read(self, tokens: Tensor) -> None:
        name, takes = cache_argument(self._model), arguments_of(self._model)
        optional = {"position_ids": _positions(self._mask, tokens.shape[1]), "logits_to_keep": 1}
        output = self._model.forward(
            input_ids=tokens,
            attention_mask=self._mask if self._is_padded else None,
            use_cache=True,
            return_dict=True,
            **{name: self._cache} | {key: value for key, value in optional.items() if key in takes},
        )
        self._cache, self.logits = output.get(name), output.logits[:, -1]
        if self._lone_row is not None:
            self._lone_row += tuple(tokens[0].tolist())
            self._kept.store(self._lone_row, self._cache)


class Seq2SeqRows(ModelRows):
    def __init__(self, model: Any, starts: Sequence[Ids], encoded: Any, encoder_mask: Tensor | None = None) -> None:
        self._model, self._encoded, self._encoder_mask, self._cache = model, encoded, encoder_mask, None
        # Ours, whose output layer is nearly all its cost. A CPU is quicker with that transposed, and into used memory.
        is_ours = "output_logits" in arguments_of(model) and type(model.lm_head) is torch.nn.Linear
        self._head = model.lm_head.weight.T.contiguous() if is_ours and model.device.type == "cpu" else None
        self.logits = torch.empty(0)
        ids, mask = padded(starts, model.device, "left")
        self._mask = mask if len(set(map(len, starts))) > 1 else None
        self._read(ids)

    def advance(self, tokens: Tensor) -> None:
        self._mask = None if self._mask is None else pad(self._mask, (0, 1), value=1)
        self._read(tokens)

    def keep(self, rows: Tensor, same_prompts: bool = False) -> None:
        self._cache.reorder_cache(rows)
        self._mask = None if self._mask is None else self._mask[rows]
        if not same_prompts:
            self._encoded = type(self._encoded)(**{name: part[rows] for name, part in self._encoded.items()})
            self._encoder_mask = None if self._encoder_mask is None else self._encoder_mask[rows]

    def _read(self, ids: Tensor) -> None:
        name = cache_argument(self._model)
        output = self._model.forward(
            decoder_input_ids=ids,
            decoder_attention_mask=self._mask,
            encoder_outputs=self._encoded,
            attention_mask=self._encoder_mask,
            use_cache=True,
            return_dict=True,
            **{name: self._cache}
            | ({} if self._head is None else {"output_logits": False, "output_hidden_states": True}),
        )
        self._cache = output.get(name)
        if self._head is None:
            self.logits = output.logits[:, -1]
        else:
            room = self.logits = (
                self.logits[: len(ids)]
                if len(ids) <= len(self.logits)
                else self._head.new_empty(len(ids), self._head.shape[1])
            )
            torch.addmm(self._model.lm_head.bias, output.decoder_hidden_states[-1][:, -1], self._head, out=room)


def _positions(mask: Tensor, count: int) -> Tensor:
    """Of each row's last `count` tokens."""
    return (mask.cumsum(1) - 1)[:, -count:].clamp(min=0)
