"""How replies are searched for and chosen: the strategies of the papers, with their settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of

COUNTS = ("samples", "groups", "opening_branches", "branches")

_OWN_LOOP = {
    *("assistant_model", "cache_implementation", "custom_generate", "guidance_scale", "prompt_lookup_num_tokens"),
    "use_cache",
}


@dataclass(frozen=True)
class Strategy:
    """Arguments for `generate()`, and what goes with them.

    Args:
        anti_lm: whether MMI-antiLM, with `anti_lm_weight` for the first `anti_lm_words`, joins the other processors.
        varied_words: the first words that are sampled, always alike for the same conversation.
        rerank: how to choose among the candidates: by sentence PMI, or by MMI-bidi with `backward_weight`.
        samples: the candidates to draw, when sampling without beams. With beams, each finished beam is one.
        groups: searches of `num_beams` each that run side by side. Each avoids, by `diversity_penalty` nats,
            the tokens that those before it chose at the same step.
        opening_branches, branches: the ways to write the first sentence and the second, among which the rater chooses.
            With one opening, the model writes its own reply, and a second sentence is chosen only if that has none.
    """

    generation: Mapping[str, Any] = field(default_factory=dict)
    anti_lm: bool = False
    anti_lm_weight: float = 0.6
    anti_lm_words: int = 5
    varied_words: int = 0
    rerank: Literal["pmi", "mmi-bidi"] | None = None
    backward_weight: float = 0.5
    samples: int = 1
    groups: int = 1
    diversity_penalty: float = 0.8
    opening_branches: int = 1
    branches: int = 1

    def __post_init__(self) -> None:
        for name in ("anti_lm_weight", "anti_lm_words", "varied_words", "backward_weight", "diversity_penalty"):
            require_at_least(name, getattr(self, name), 0)
        for name in COUNTS:
            require_at_least(name, getattr(self, name), 1)
        require_at_least("num_beams", self.beams, 1)
        if self.chooses_sentences and (not self.is_streamed or self.min_new_tokens > 1):
            raise InputError(
                "branches go with greedy search or sampling, and not with beams, groups, samples or min_new_tokens"
            )
        if self.rerank is not None:
            require_one_of("rerank", self.rerank, ("pmi", "mmi-bidi"))
        if self.backward_weight > 1:
            raise InputError(f"backward_weight must be from 0 to 1, not {self.backward_weight}")
        if self.groups > 1 and self.is_sampled:
            raise InputError("groups are for search; samples differ by themselves")
        if self.samples > 1 and (self.beams > 1 or not self.is_sampled):
            raise InputError("samples need do_sample, and no beams")

    @property
    def beams(self) -> int:
        return int(self.generation.get("num_beams", 1))

    @property
    def is_sampled(self) -> bool:
        return bool(self.generation.get("do_sample"))

    @property
    def chooses_sentences(self) -> bool:
        return max(self.opening_branches, self.branches) > 1

    @property
    def rows(self) -> int:
        """The rows of a batch that one utterance takes, which is also its number of candidates."""
        return self.beams * self.samples * self.groups

    @property
    def is_usual(self) -> bool:
        """Whether it leaves the decoding loop and the cache to us."""
        return not _OWN_LOOP.intersection(self.generation)

    @property
    def is_streamed(self) -> bool:
        """Whether each token is final as soon as it is written."""
        return self.rows == 1 and self.is_usual

    @property
    def min_new_tokens(self) -> int:
        return int(self.generation.get("min_new_tokens", 1))

    def arguments(self) -> dict[str, Any]:
        """Complete enough that a model's own `generation_config` cannot turn this into another strategy."""
        sampling = {"temperature": 1.0, "top_k": 0, "top_p": 1.0} if self.is_sampled else {}
        wanted = self.beams * self.samples
        return {"do_sample": False, "num_beams": 1, **sampling, **self.generation, "num_return_sequences": wanted}


_BEAM = {"num_beams": 5, "length_penalty": 1.0, "early_stopping": "never"}

STRATEGIES = {
    "greedy": Strategy(),
    "follow-up": Strategy(branches=4),
    "best-sentences": Strategy(opening_branches=6, branches=4),
    "beam": Strategy(_BEAM),
    "beam-rerank": Strategy(_BEAM, rerank="pmi"),
    "sampling": Strategy({"do_sample": True, "temperature": 0.6}),
    "top-k": Strategy({"do_sample": True, "temperature": 0.6, "top_k": 32}),
    "top-p": Strategy({"do_sample": True, "temperature": 0.8, "top_p": 0.6}),
    "mmi-antilm": Strategy(anti_lm=True),
    "light-antilm": Strategy(anti_lm=True, anti_lm_weight=0.4, anti_lm_words=8),
    "varied": Strategy(varied_words=2),
    "varied-antilm": Strategy(anti_lm=True, anti_lm_weight=0.4, anti_lm_words=8, varied_words=2),
    "mmi-bidi": Strategy(_BEAM | {"num_beams": 10}, rerank="mmi-bidi"),
    "diverse-beam": Strategy(groups=5, rerank="pmi"),
    "beam-sampling": Strategy({"do_sample": True, "num_beams": 3, "length_penalty": 1.0, "early_stopping": False}),
}
