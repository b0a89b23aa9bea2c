"""The steering inside one of vLLM's workers. It gets no model, so it has no anti-LM, and it never raises."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor

from hf_relatedness.base.errors import EngineError, first_line
from hf_relatedness.decoding.draft import Draft
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.planner import usual_planner
from hf_relatedness.decoding.steering import Steering, steer
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.models.loading import load_tokenizer
from hf_relatedness.runtimes.guarded import force_end, log_fault
from hf_relatedness.runtimes.tensors import host_scores
from hf_relatedness.runtimes.vllm.settings import FAULTS_VARIABLE, INDEX_VARIABLE, NAME, PLAN, is_planned, options_in
from hf_relatedness.tokens.prompt_reading import chats_in
from hf_relatedness.tokens.prompts import ModelTraits, language_of
from hf_relatedness.tokens.spelling import spell_ahead


@dataclass
class SteeredRequest:
    arguments: Mapping[str, Any]
    endings: list[int]
    prompt: Sequence[int] | None
    output: list[int]
    draft: Draft | None = None
    has_failed: bool = False

    def fail(self, error: Exception) -> None:
        self.has_failed = True
        if is_planned(self.arguments):
            with suppress(OSError):
                Path(os.environ[FAULTS_VARIABLE], self.arguments[NAME]).write_text(first_line(error), "utf-8")


class Worker:
    def __init__(self, vllm_config: Any) -> None:
        self._config = vllm_config

    def steer(self, requests: Mapping[int, SteeredRequest], logits: Tensor) -> None:
        """`requests` are by their row of `logits`."""
        with host_scores(logits, list(requests)) as scores:
            for request, own in zip(requests.values(), scores, strict=True):
                try:
                    if not request.has_failed:  # one with `ignore_eos` goes on after that
                        steer([self._caught_up(request)], [own])
                except Exception as error:
                    log_fault()
                    request.fail(error)
                if request.has_failed:
                    force_end(own, request.endings)

    def _caught_up(self, request: SteeredRequest) -> Draft:
        if self._config.speculative_config:
            raise EngineError("vLLM cannot steer under speculative decoding")
        if -1 in request.output[-1:]:  # the V1 runner fills these in only for processors named on its command line
            raise EngineError(
                "this model runner hides the reply from the steering; start it with --no-async-scheduling"
            )
        draft = request.draft
        if draft is None or len(draft.written) > len(request.output):
            draft = Steering(self._plan(request), self._tokenizer).start(request.prompt or ())
        request.draft = draft.after(request.output[len(draft.written) :])
        return request.draft

    def _plan(self, request: SteeredRequest) -> Plan:
        if is_planned(request.arguments):
            return Plan(**request.arguments[PLAN])
        traits, options = ModelTraits(None, request.endings), options_in(request.arguments)
        planner = usual_planner(traits, self._tokenizer, False, self._index, **options)
        return planner.plans(chats_in([list(request.prompt or ())], self._tokenizer))[0]

    @cached_property
    def _tokenizer(self) -> Any:
        model = self._config.model_config
        return load_tokenizer(model.tokenizer, model.trust_remote_code, model.tokenizer_revision or "main")

    @cached_property
    def _index(self) -> RelatednessIndex:
        """On the CPU, since vLLM has claimed the accelerator's memory."""
        if name := os.environ.get(INDEX_VARIABLE):
            index = RelatednessIndex.from_pretrained(name)
        else:
            index = RelatednessIndex.from_encoder(language=language_of(self._tokenizer), device="cpu")
        spell_ahead(index.words, self._tokenizer, index.language)
        return index
