"""Jobs on vLLM's engine, which does all the batching. Each request takes its plan along to `SteeringProcessor`."""

import os
import random
from collections import deque
from collections.abc import Hashable, Sequence
from itertools import count
from typing import Any, Self

from transformers import GenerationConfig

from hf_relatedness.base.defaults import DEFAULT_CONTEXT_SIZE
from hf_relatedness.base.errors import EngineError, InputError, first_line
from hf_relatedness.decoding.steering import rules_of
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.models.loading import load_config, load_tokenizer, loading
from hf_relatedness.models.saved_style import is_whole_model
from hf_relatedness.runtimes.base import Job, Runtime
from hf_relatedness.runtimes.vllm.settings import PLAN
from hf_relatedness.tokens.prompts import ModelTraits

# vLLM reads these as it is imported. By itself it reports usage, listens on the network, and logs to standard output.
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_CPU_KVCACHE_SPACE": "1",  # GB; its own default is most of the memory
}


class VllmRuntime(Runtime):
    name, has_unconditional_pass = "vllm", False

    def __init__(self, name: str, engine: Any, tokenizer: Any, traits: ModelTraits) -> None:
        super().__init__(name, tokenizer, traits)
        self._engine, self._numbers = engine, count()
        self._waiting: deque[tuple[Job, int | None]] = deque()  # a candidate each, with its seed
        self._running: dict[str, tuple[Job, list[int]]] = {}  # by the id of the request

    @classmethod
    def load(cls, name: str, style_strength: float, context_size: int | None, **where: Any) -> Self:
        trusted, dtype = where["trust_remote_code"], str(where.get("dtype") or "auto").removeprefix("torch.")
        config = load_config(name, trusted) if is_whole_model(name, style_strength) else None
        if config is None or config.is_encoder_decoder:
            raise InputError(f"vllm runs a whole decoder-only model, and a style only as it was saved; not so {name}")
        os.environ.update(_ENVIRONMENT | dict(os.environ))
        from vllm import EngineArgs, LLMEngine
        from vllm.platforms import current_platform

        window = getattr(config.get_text_config(), "max_position_embeddings", None)
        traits = ModelTraits(window, ()).within(context_size or DEFAULT_CONTEXT_SIZE)
        options = {"max_model_len": traits.window, "dtype": dtype, "trust_remote_code": trusted}
        options |= {"load_format": "safetensors", "use_tqdm_on_load": False, "disable_log_stats": True}
        # Compiling takes minutes on a CPU, and asynchronous scheduling can hide a reply from the steering.
        options |= {"enforce_eager": current_platform.is_cpu(), "async_scheduling": False}
        with loading("model", name):
            engine = LLMEngine.from_engine_args(EngineArgs(name, **options))
        endings = GenerationConfig(**engine.model_config.try_get_generation_config()).eos_token_id or []
        traits = traits._replace(endings=endings if isinstance(endings, list) else [endings])
        return cls(name, engine, load_tokenizer(name, trusted), traits)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._running)

    def batch_size(self, strategy: Strategy) -> int:
        return 64

    def submit(self, jobs: Sequence[Job], seed: int | None, batch_size: int, cache_key: Hashable) -> None:
        seeds = random.Random(seed)
        for job in jobs:
            self._waiting += [
                (job, None if seed is None else seeds.getrandbits(31)) for _ in range(job.strategy.samples)
            ]

    def _step(self) -> None:
        try:
            while self._waiting:
                self._add(*self._waiting.popleft())
            for output in self._engine.step() if self._running else ():
                self._follow(output)
        except Exception as error:
            for job, _ in self._running.values():
                job.fail(EngineError(f"vLLM has stopped: {first_line(error)}"))
            self._running.clear()

    def _add(self, job: Job, seed: int | None) -> None:
        from vllm import SamplingParams

        self._running[name := str(next(self._numbers))] = job, []
        given, is_sampled = job.strategy.arguments(), job.strategy.is_sampled
        params = SamplingParams(
            **{key: given[key] for key in ("temperature", "top_k", "top_p")} if is_sampled else {"temperature": 0},
            seed=seed,
            min_tokens=min(job.limit, job.strategy.min_new_tokens),
            max_tokens=job.limit,
            stop_token_ids=list(job.stops),
            detokenize=False,
            extra_args={PLAN: vars(job.plan)} if rules_of(job.plan) else None,
        )
        (prompt,) = self._engine.renderer.render_cmpl([{"prompt_token_ids": job.prompt}])
        self._engine.add_request(name, prompt, params)

    def _follow(self, output: Any) -> None:
        job, tokens = self._running.get(output.request_id, (None, []))
        for token in output.outputs[0].token_ids[len(tokens) :] if job else ():
            tokens.append(token)
            if job and job.advance(tokens):
                del self._running[output.request_id]
                self._engine.abort_request([output.request_id])
                return
        if job and output.finished:
            self._running.pop(output.request_id)[0].finish(tokens)
