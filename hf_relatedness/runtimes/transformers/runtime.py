"""Jobs on transformers: in batches of like length, each through one `generate()` call."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, Self

import torch
from transformers import LogitsProcessorList, StoppingCriteria, StoppingCriteriaList

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE
from hf_relatedness.base.recent import recent
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.models.cpu_linear import use_cpu_linear
from hf_relatedness.models.inputs import padded
from hf_relatedness.models.rows import PromptCache
from hf_relatedness.models.saved_style import load_styled
from hf_relatedness.runtimes.base import Job, Runtime
from hf_relatedness.runtimes.transformers.batch_size import usual_batch_size
from hf_relatedness.runtimes.transformers.diverse_groups import DiverseGroups
from hf_relatedness.runtimes.transformers.fast_generate import can_generate_fast, fast_generate
from hf_relatedness.runtimes.transformers.long_prompts import unless_all_stop
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor
from hf_relatedness.tokens.prompts import ModelTraits

_BATCH_TOKENS = 16_384  # long prompts go in smaller batches
_CONVERSATIONS_CACHED = 4


class TransformersRuntime(Runtime):
    """`generate()` takes no new row once it runs, so `submit` writes the replies itself, and threads take turns."""

    name, batches_continuously, is_busy = "transformers", False, False

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model.name_or_path, tokenizer, ModelTraits.of(model))
        self.model = model.eval()
        self._caches: dict[Hashable, dict[str, PromptCache]] = {}

    @classmethod
    def load(cls, name: str, style_strength: float, context_size: int | None, **where: Any) -> Self:
        model, tokenizer = load_styled(name, style_strength, **where)
        runtime = cls(model, tokenizer)
        if model.config.model_type != SEQ2SEQ_TYPE:
            use_cpu_linear(model)
        runtime.traits = runtime.traits.within(context_size)
        return runtime

    def require(self, strategy: Strategy) -> None:
        """It runs them all."""

    def batch_size(self, strategy: Strategy) -> int:
        return usual_batch_size(self.model, strategy.rows)

    def _step(self) -> None:
        """Nothing is left to do."""

    @torch.inference_mode()
    def submit(self, jobs: Sequence[Job], seed: int | None, batch_size: int, cache_key: Hashable) -> None:
        new = partial(defaultdict[str, PromptCache], PromptCache)
        caches = new() if cache_key is None else recent(self._caches, cache_key, new, _CONVERSATIONS_CACHED)
        waiting = sorted(jobs, key=lambda job: -len(job.prompt))  # little padding in a batch
        # Given a slice of the states, torch copies a frozen output layer for each row: gigabytes, under peft.
        head = self.model.get_output_embeddings()
        with _seeded(seed), head.register_forward_pre_hook(_contiguous) if head else nullcontext():
            while waiting:
                size = max(1, min(batch_size, _BATCH_TOKENS // max(1, len(waiting[0].prompt))))
                self._write(waiting[:size], caches)
                del waiting[:size]

    def processors(self, jobs: Sequence[Job], cache: PromptCache) -> list[Any]:
        """For a batch with a prompt for each job."""
        strategy = jobs[0].strategy
        steering = PlanProcessor([job.plan for job in jobs], self.tokenizer, self.model, cache=cache)
        processors: list[Any] = [steering] if any(own.rules for own in steering.steerings) else []
        if strategy.groups > 1:
            shape = strategy.groups, strategy.beams
            processors.append(DiverseGroups(self.tokenizer, *shape, strategy.diversity_penalty, list(jobs[0].stops)))
        return processors

    def _write(self, jobs: list[Job], caches: dict[str, PromptCache]) -> None:
        model, strategy, stops = self.model, jobs[0].strategy, list(jobs[0].stops)
        copies = [job for job in jobs for _ in range(strategy.groups)]
        processors = LogitsProcessorList(self.processors(copies, caches["unconditional"]))
        is_seq2seq, progress = self.traits.is_encoder_decoder, _Progress(jobs)
        pad = next((token for token in (self.tokenizer.pad_token_id, *stops) if token is not None), 0)
        ids, mask = padded(
            [job.prompt or [pad] for job in copies], model.device, "right" if is_seq2seq else "left", pad
        )
        arguments = {"eos_token_id": stops or None, "pad_token_id": pad, **strategy.arguments()}
        arguments |= {"max_new_tokens": max(job.limit for job in jobs), "logits_processor": processors}
        arguments |= {"stopping_criteria": StoppingCriteriaList([progress]), "min_new_tokens": strategy.min_new_tokens}
        if can_generate_fast(model) and strategy.is_usual:
            arguments |= {"custom_generate": fast_generate, "prompt_cache": caches["prompt"]}
        rows: list[list[int]] = [[]] * (len(jobs) * strategy.rows)
        with unless_all_stop(model, ids, jobs):
            output = model.generate(input_ids=ids, attention_mask=mask, **arguments)
            rows = output[:, 1 if is_seq2seq else ids.shape[1] :].tolist()
        for row, tokens in enumerate(rows):
            job = jobs[row // strategy.rows]
            if not job.result.done():
                job.finish(tokens[: next((at + 1 for at, own in enumerate(tokens) if own in stops), None)][: job.limit])


class _Progress(StoppingCriteria):
    """With one row for each job, each ends by itself. Where rows change places, they can only be given up together."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs, self._tokens = jobs, [list[int]() for _ in jobs]

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        jobs = self._jobs
        if not jobs[0].strategy.is_streamed:
            return torch.full((len(input_ids),), all(job.is_unwanted for job in jobs), device=input_ids.device)
        for job, tokens, token in zip(jobs, self._tokens, input_ids[:, -1].tolist(), strict=True):
            if not job.result.done():
                tokens.append(token)
                job.advance(tokens)
        return torch.tensor([job.result.done() for job in jobs], device=input_ids.device)


def _contiguous(_: Any, given: tuple[torch.Tensor, ...]) -> torch.Tensor:
    return given[0].contiguous()


@contextmanager
def _seeded(seed: int | None) -> Iterator[None]:
    """Seed torch for the block, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(enabled=seed is not None):
        if seed is not None:
            torch.manual_seed(seed % 2**64)
        yield
