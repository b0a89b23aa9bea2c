"""A model part-way through several texts, which go on by a token each, and can be reordered or dropped."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hf_relatedness.key_values import FirstRows, KeyValues, arguments_of, attends_freely, cache_argument, shared_length
from hf_relatedness.quick_linear import packed

Ids = Sequence[int]

CPU_ROWS = 64  # given to an output layer at a time, so that each pass over its result finds it in the cache
_FEWEST_TOKENS_SAVED = 32  # below that, a pass of its own costs more than it saves
_MOST_PADDING = 128  # tokens in a pass; on a CPU, more cost as much as another pass


class PromptMemory:
    """What one model has worked out for the last text that it read. The next starts where the two part."""

    def __init__(self) -> None:
        self.ids: list[int] = []  # every layer of the cache holds at least these, even after an interrupted pass
        self.cache = KeyValues()

    def recall(self, ids: Ids) -> KeyValues:
        """The cache, cut to what it holds of `ids`."""
        known = next((at for at, (a, b) in enumerate(zip(self.ids, ids, strict=False)) if a != b), len(ids))
        del self.ids[known:]
        if not self.ids:
            self.cache = KeyValues()
        self.cache.cut(len(self.ids))
        return self.cache


class ModelRows(ABC):
    """`output_layer(states)` is the logits of each row's next token.

    The model is called through `forward`, which skips its own hooks: one of those records the logits of a step.
    """

    states: Tensor  # [rows, any]
    output_layer: Callable[[Tensor], Tensor] = staticmethod(lambda logits: logits)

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

    def __init__(self, model: Any, prompts: Sequence[Ids], memory: PromptMemory | None = None) -> None:
        self._model = model
        self._memory = memory = memory or PromptMemory()
        distinct = list(dict.fromkeys(map(tuple, prompts)))
        self._cache = shared_cache(model, distinct, memory) if attends_freely(model) else None
        known = 0 if self._cache is None else self._cache.get_seq_length()
        if in_stages := self._cache is not None and model.device.type == "cpu":
            distinct.sort(key=len, reverse=True)
        ids, mask = padded([prompt[known:] for prompt in distinct], model.device, "left")
        self._mask = torch.nn.functional.pad(mask, (known, 0), value=1)
        self._is_padded = len(set(map(len, distinct))) > 1
        self._prompt_length = self._mask.shape[1]
        self._read(self._read_longest(ids, mask) if in_stages else ids)
        places = {prompt: place for place, prompt in enumerate(distinct)}
        if (order := [places[tuple(prompt)] for prompt in prompts]) != list(range(len(prompts))):
            self.keep(rows := torch.tensor(order, device=model.device))
            self.states = self.states[rows]

    def advance(self, tokens: Tensor) -> None:
        self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self._read(tokens)

    def keep(self, rows: Tensor, same_prompts: bool = False) -> None:
        self._mask = self._mask[rows]
        if isinstance(self._cache, KeyValues):
            self._cache = self._cache.keep(rows, self._prompt_length * same_prompts)
        else:
            self._cache.reorder_cache(rows)

    def _read_longest(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Read the first columns without the rows that are still padding there, and return the other columns."""
        known, done, padding = self._prompt_length - ids.shape[1], 0, 0
        for rows, start in enumerate((mask == 0).sum(1).tolist()):
            if (padding := padding + start - done) > _MOST_PADDING:
                seen = self._mask[:rows, : known + start]
                self._model.base_model(
                    input_ids=ids[:rows, done:start],
                    attention_mask=seen,
                    position_ids=_positions(seen, start - done),
                    use_cache=True,
                    **{cache_argument(self._model): FirstRows(self._cache, len(ids))},
                )
                done, padding = start, 0
        return ids[:, done:]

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
        if self._cache is self._memory.cache:
            self._memory.ids += tokens[0].tolist()
        self._cache, self.states = output.get(name), output.logits[:, -1]


class Seq2SeqRows(ModelRows):
    def __init__(self, model: Any, starts: Sequence[Ids], encoded: Any, encoder_mask: Tensor | None = None) -> None:
        self._model = model
        self._encoded, self._encoder_mask = encoded, encoder_mask
        self._cache = None
        self._gives_states = "output_logits" in arguments_of(model)  # ours, whose output layer is nearly all its cost
        if self._gives_states:
            self.output_layer = packed(model.lm_head, CPU_ROWS)
        ids, mask = padded(starts, model.device, "left")
        self._mask = mask if len(set(map(len, starts))) > 1 else None
        self._read(ids)

    def advance(self, tokens: Tensor) -> None:
        self._mask = None if self._mask is None else torch.nn.functional.pad(self._mask, (0, 1), value=1)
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
            | ({"output_logits": False, "output_hidden_states": True} if self._gives_states else {}),
        )
        self._cache = output.get(name)
        self.states = (output.decoder_hidden_states[-1] if self._gives_states else output.logits)[:, -1]


def shared_cache(model: Any, prompts: Sequence[Ids], memory: PromptMemory) -> KeyValues:
    """A cache with a row for each prompt, which holds as much of their common beginning as is worth it.

    For a single prompt, it is the memory's own.
    """
    shared = list(prompts[0][: shared_length(prompts)])
    cache = memory.recall(shared)
    if len(prompts) == 1:
        return cache
    if len(rest := shared[len(memory.ids) :]) * (len(prompts) - 1) >= _FEWEST_TOKENS_SAVED:
        ids = torch.tensor([rest], device=model.device)
        model.base_model(input_ids=ids, use_cache=True, **{cache_argument(model): cache})
        memory.ids += rest
    return cache.keep(torch.zeros(len(prompts), dtype=torch.long)) if memory.ids else KeyValues()


def _positions(mask: Tensor, count: int) -> Tensor:
    """Of each row's last `count` tokens."""
    return (mask.cumsum(1) - 1)[:, -count:].clamp(min=0)


def padded(rows: Sequence[Ids], device: torch.device, side: str = "right", pad: int = 0) -> tuple[Tensor, Tensor]:
    """The ids, and their attention mask."""
    ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], True, -1, side).to(device)
    return ids.masked_fill(ids < 0, pad), (ids >= 0).long()
