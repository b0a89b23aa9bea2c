"""What a request may choose among. All of it is loaded at the start, so no request can name a path or a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import shown
from hf_relatedness.base.recent import recent
from hf_relatedness.decoding.strength import Strength
from hf_relatedness.replying.responder import Responder

_KEPT = 32
_COLDEST = 1e-3  # a lower temperature is greedy search


class Choice(NamedTuple):
    """Requests with the same choice can share a batch. None is the server's own setting."""

    model: str
    strength: Strength | None = None
    strategy: str | None = None
    system: str | None = None
    temperature: float | None = None
    top_p: float = 1.0
    never: tuple[str, ...] = ()  # beside the server's own


class Menu:
    def __init__(self, responder: Responder, styles: Sequence[str] = ()) -> None:
        self.name = shown(responder.runtime.name_or_path or "model")
        self.responders = {self.name: responder}
        for style in styles:
            if (own := shown(style)) in self.responders:
                raise InputError(f"two models would both be called {own}; rename the folder of one")
            self.responders[own] = responder.in_style(style)
        for own_responder in self.responders.values():  # so that no request waits for the classifier to load
            own_responder.explain("Hello.", "")
        self._made: dict[Choice, Responder] = {}

    def responder(self, choice: Choice) -> Responder:
        """For one thread at a time."""
        return recent(self._made, choice, lambda: self.changed(choice), _KEPT)

    def changed(self, choice: Choice) -> Responder:
        given: dict[str, Any] = {"strength": choice.strength, "strategy": choice.strategy, "system": choice.system}
        own = self.responders[choice.model]
        given["never"] = (*own.preferences.never, *choice.never)
        responder = own.changed(**{k: v for k, v in given.items() if v is not None})
        usual = responder.strategy
        if choice.temperature is None or (choice.temperature < _COLDEST and not usual.is_sampled):
            return responder
        sampling = {"do_sample": True, "temperature": choice.temperature, "top_p": choice.top_p}
        generation = {} if choice.temperature < _COLDEST else sampling
        return responder.changed(strategy=replace(usual, generation=generation, samples=1, groups=1, rerank=None))
