"""Jobs on vLLM's engine, which does all the batching. Each request takes its plan along to `SteeringProcessor`."""

import os
import random
from collections import deque
from collections.abc import Hashable, Sequence
from importlib.metadata import entry_points
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
from transformers import GenerationConfig

from hf_relatedness.base.defaults import DEFAULT_CONTEXT_SIZE
from hf_relatedness.base.errors import EngineError, InputError, first_line
from hf_relatedness.decoding.steering import rules_of
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.models.loading import has_bfloat16, load_config, load_tokenizer, loading
from hf_relatedness.models.saved_style import is_whole_model
from hf_relatedness.runtimes.base import Job, Runtime
from hf_relatedness.runtimes.vllm.settings import FAULTS_VARIABLE, NAME, PLAN
from hf_relatedness.tokens.prompts import ModelTraits

# vLLM reads these as it is imported. By itself it reports usage, listens on the network, and logs to standard output.
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_LOGGING_LEVEL": "ERROR",
    "VLLM_CPU_KVCACHE_SPACE": "4",  # GB; its own default is most of the memory
}


class VllmRuntime(Runtime):
    name, has_unconditional_pass = "vllm", False

    def __init__(
        self, name: str, engine: Any, tokenizer: Any, traits: ModelTraits, faults: TemporaryDirectory[str]
    ) -> None:
        super().__init__(name, tokenizer, traits)
        self._engine, self._faults, self._numbers = engine, faults, count()
        self._waiting: deque[tuple[Job, int | None]] = deque()  # a candidate each, with its seed
        self._running: dict[str, tuple[Job, list[int]]] = {}  # by the id of the request

    @classmethod
    def load(cls, name: str, style_strength: float, context_size: int | None, **where: Any) -> Self:
        trusted = where["trust_remote_code"]
        config = load_config(name, trusted) if is_whole_model(name, style_strength) else None
        if config is None or config.is_encoder_decoder:
            raise InputError(f"vllm runs a whole decoder-only model, and a style only as it was saved; not so {name}")
        if "hf_relatedness" not in entry_points(group="vllm.logits_processors").names:  # it would steer nothing
            raise InputError("the entry point by which vLLM finds the steering is missing; install this package again")
        faults = TemporaryDirectory()
        os.environ.update(_ENVIRONMENT | dict(os.environ) | {FAULTS_VARIABLE: faults.name})
        from vllm import EngineArgs, LLMEngine
        from vllm.platforms import current_platform

        is_emulated = current_platform.is_cpu() and not has_bfloat16(torch.device("cpu"))
        dtype = str(where.get("dtype") or ("float32" if is_emulated else "auto")).removeprefix("torch.")
        traits = ModelTraits.from_config(config).within(context_size or DEFAULT_CONTEXT_SIZE)
        options = {"max_model_len": traits.window, "dtype": dtype, "trust_remote_code": trusted}
        options |= {"load_format": "safetensors", "use_tqdm_on_load": False, "disable_log_stats": True}
        # Compiling takes minutes on a CPU, and asynchronous scheduling can hide a reply from the steering.
        options |= {"enforce_eager": current_platform.is_cpu(), "async_scheduling": False}
        with loading("model", name):
            engine = LLMEngine.from_engine_args(EngineArgs(name, **options))
        endings = GenerationConfig(**engine.model_config.try_get_generation_config()).eos_token_id or []
        traits = traits._replace(endings=endings if isinstance(endings, list) else [endings])
        return cls(name, engine, load_tokenizer(name, trusted), traits, faults)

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
                self._add(str(next(self._numbers)), *self._waiting.popleft())
            for output in self._engine.step() if self._running else ():
                if output.request_id in self._running:
                    self._follow(output.request_id, output.outputs[0].token_ids, output.finished)
        except Exception as error:
            for job, _ in self._running.values():
                job.fail(EngineError(f"vLLM has stopped: {first_line(error)}"))
            self._running.clear()

    def _add(self, name: str, job: Job, seed: int | None) -> None:
        from vllm import SamplingParams
        from vllm.exceptions import VLLMValidationError

        given = job.strategy.arguments()
        sampling = {"temperature": 0.0}
        if job.strategy.is_sampled:
            sampling = {"temperature": given["temperature"], "top_k": given["top_k"], "top_p": given["top_p"] or 1e-6}
        self._running[name] = job, []
        try:
            params = SamplingParams(
                **sampling,
                seed=seed,
                min_tokens=min(job.limit, job.strategy.min_new_tokens),
                max_tokens=job.limit,
                stop_token_ids=list(job.stops),
                detokenize=False,
                extra_args={NAME: name, PLAN: vars(job.plan)} if rules_of(job.plan) else None,
            )
            (prompt,) = self._engine.renderer.render_cmpl([{"prompt_token_ids": job.prompt}])
            self._engine.add_request(name, prompt, params)
        except (ValueError, VLLMValidationError) as error:
            self._running.pop(name)[0].fail(InputError(f"vLLM refuses this request: {first_line(error)}"))

    def _follow(self, name: str, written: Sequence[int], is_finished: bool) -> None:
        job, tokens = self._running[name]
        if is_finished and (fault := Path(self._faults.name, name)).exists():
            job.fail(EngineError(f"the steering failed inside vLLM: {fault.read_text('utf-8')}"))
        has_ended = False
        while len(tokens) < len(written) and not has_ended:
            tokens.append(written[len(tokens)])
            has_ended = job.advance(tokens)
        if has_ended or is_finished:
            del self._running[name]
            self._engine.abort_request([name])
        if is_finished and not has_ended:
            job.finish(tokens)
