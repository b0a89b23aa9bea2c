"""The keys and values of a decoder-only model, kept so that no token is run or copied twice."""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import Cache, DynamicCache, DynamicLayer, GenerationMixin, PreTrainedModel

_SPARE_TOKENS = 48


class _RoomyLayer(DynamicLayer):
    """Writes into spare room, where `DynamicLayer` copies all that it holds at every step."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.rooms: list[Tensor] = []  # for keys and for values: [rows, heads, tokens, size]

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        new, start = (key_states, value_states), self.get_seq_length()
        end = start + key_states.shape[2]
        if not self.rooms or end > self.rooms[0].shape[2]:
            held = self.held() or [states[:, :, :0] for states in new]
            rooms = [_room_for(own, len(own), end) for own in held]
            for room, own in zip(rooms, held, strict=True):
                room[:, :, :start] = own
            self.rooms = rooms  # only once they are filled, since a chat goes on after Ctrl-C
        self.show(len(key_states), end)
        for shown, states in zip(self.held(), new, strict=True):
            shown[:, :, start:] = states
        keys, values = self.held()
        return keys, values

    def held(self) -> list[Tensor]:
        return [states for states in (self.keys, self.values) if states is not None]

    def show(self, rows: int, length: int) -> None:
        if self.rooms:
            self.keys, self.values = (room[:rows, :, :length] for room in self.rooms)
            self.is_initialized = True


def _room_for(states: Tensor, rows: int, length: int) -> Tensor:
    return states.new_empty(rows, states.shape[1], length + max(_SPARE_TOKENS, length // 4), states.shape[3])


class KeyValues(Cache):
    """A cache for a model that `attends_freely`."""

    def __init__(self) -> None:
        super().__init__(layer_class_to_replicate=_RoomyLayer)

    def keep(self, rows: Tensor, alike: int = 0) -> Self:
        """The cache of these rows, whose first `alike` tokens are those of the rows that they replace.

        Only rows that change place are copied, unless there are to be more: then the result is a new cache.
        """
        if not self._layers:
            return self
        if len(rows) > len(self._layers[0].held()[0]):
            return self._copied(rows)
        moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
        sources = rows[moved]
        for layer in self._layers:
            for states in layer.held() if len(moved) else ():
                states[moved.to(states.device), :, alike:] = states[sources.to(states.device), :, alike:]
            layer.show(len(rows), layer.get_seq_length())
        return self

    def cut(self, length: int) -> None:
        """Go back to the first `length` tokens of a cache of one row."""
        for layer in self._layers:
            layer.show(1, length)

    def _copied(self, rows: Tensor) -> Self:
        copied, length = type(self)(), self.get_seq_length()
        for layer in self._layers:
            copied.layers.append(own := _RoomyLayer())
            own.rooms = [_room_for(states, len(rows), length) for states in layer.held()]
            own.show(len(rows), length)
            for shown, states in zip(own.held(), layer.held(), strict=True):
                shown.copy_(states if len(states) == 1 else states[rows.to(states.device)])
        return copied

    @property
    def _layers(self) -> list[Any]:
        return self.layers


class FirstRows(Cache):
    """`cache`, for a pass over only the first of its `rows`. The others get zeros, which their mask must hide."""

    def __init__(self, cache: KeyValues, rows: int) -> None:
        super().__init__(layer_class_to_replicate=_RoomyLayer)
        self.layers, self._rows = cache.layers, rows

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **options: Any) -> tuple[Tensor, Tensor]:
        rows = len(key_states)
        whole = [pad(states, (0, 0, 0, 0, 0, 0, 0, self._rows - rows)) for states in (key_states, value_states)]
        keys, values = super().update(whole[0], whole[1], *args, **options)
        return keys[:rows], values[:rows]


def shared_length(prompts: Sequence[Sequence[int]]) -> int:
    """Of what they all begin with, short of any one's last token, which its reply starts from."""
    first, last = min(map(tuple, prompts)), max(map(tuple, prompts))  # what these two share, all do
    limit = min(map(len, prompts)) - 1
    return next((place for place in range(limit) if first[place] != last[place]), limit)


def attends_freely(model: Any) -> bool:
    """Whether masked tokens inside a prompt change nothing: not so for sliding windows or recurrent layers."""
    if not isinstance(model, PreTrainedModel) or model.config.is_encoder_decoder:
        return False
    takes = arguments_of(model.base_model)
    if getattr(model, "_is_stateful", False) or not {cache_argument(model), "position_ids"} <= takes:
        return False
    # A model that prepares its own inputs has rules of its own for positions or the cache.
    prepares: Any = getattr(type(model), "prepare_inputs_for_generation", None)
    if prepares is not GenerationMixin.prepare_inputs_for_generation:
        return False
    if "local" in getattr(model.config, "attention_layers", ()):  # GPT-Neo's windows, of which its cache knows nothing
        return False
    return all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)


def cache_argument(model: Any) -> str:
    """Its name differs between versions of transformers, and a model may ignore the wrong one silently."""
    return next((name for name in ("past_key_values", "cache_params") if name in arguments_of(model)), "cache")


def arguments_of(model: Any) -> frozenset[str]:
    return _arguments(type(model).forward)


@cache
def _arguments(forward: Any) -> frozenset[str]:
    return frozenset(inspect.signature(forward).parameters)
