"""The decoding strategies of Aso et al., with the paper's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Strategy:
    """Arguments for `generate()`, and whether MMI-antiLM joins the other processors."""

    generation: Mapping[str, Any] = field(default_factory=dict)
    anti_lm: bool = False

    def arguments(self) -> dict[str, Any]:
        """Complete enough that a model's own `generation_config` cannot turn this into another strategy."""
        sampling = {"temperature": 1.0, "top_k": 0, "top_p": 1.0} if self.generation.get("do_sample") else {}
        return {"do_sample": False, "num_beams": 1, **sampling, **self.generation, "num_return_sequences": 1}


STRATEGIES = {
    "greedy": Strategy(),
    "beam": Strategy({"num_beams": 5, "length_penalty": 1.0, "early_stopping": "never"}),
    "sampling": Strategy({"do_sample": True, "temperature": 0.6}),
    "top-k": Strategy({"do_sample": True, "temperature": 0.6, "top_k": 32}),
    "top-p": Strategy({"do_sample": True, "temperature": 0.8, "top_p": 0.6}),
    "mmi-antilm": Strategy(anti_lm=True),
}
