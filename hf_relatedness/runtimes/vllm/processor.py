"""The logits processor that vLLM loads by entry point, in every one of its processes and for every request.

It has the interfaces of both model runners, V1 and V2. Until a request asks for steering, it loads and changes nothing.
"""

import sys
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from torch import Tensor
from vllm.v1.sample.logits_processor import LogitsProcessor as V1Processor
from vllm.v1.sample.logits_processor import process_dict_updates

from hf_relatedness.base.errors import InputError
from hf_relatedness.runtimes.vllm.settings import asks_for_steering, is_planned, options_in


class _NoV2Processor:
    """An earlier vLLM must still start."""


V2Processor: Any = _NoV2Processor
if find_spec("vllm.v1.worker.gpu") and find_spec("vllm.v1.worker.gpu.sample.logits_processor"):
    from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor as V2Processor  # type: ignore[no-redef]


class SteeringProcessor(V1Processor, V2Processor):  # type: ignore[misc]
    def __init__(self, vllm_config: Any, device_or_states: Any, is_pin_memory: bool = False) -> None:
        self._config, self._states = vllm_config, device_or_states
        self._requests: dict[int, Any] = {}  # by row (V1) or slot (V2)

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """In the server's process, where an error becomes a 400."""
        arguments = sampling_params.extra_args
        if asks_for_steering(arguments) and not is_planned(arguments):
            options_in(arguments)
            if any(flag.startswith(("--spec", "-sc")) for flag in sys.argv):  # this method is given no configuration
                raise InputError("vLLM cannot steer under speculative decoding; start a server without it")

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        """V1: requests come with their prompt and a live list of their output, and move between rows."""
        process_dict_updates(self._requests, batch_update, self._request)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """V2: a request keeps its slot, and its tokens are on the device."""
        self._requests.pop(req_idx, None)
        if request := self._request(sampling_params, None, []):
            self._requests[req_idx] = request
        return request is not None

    def apply(self, logits: Tensor, ctx: Any = None) -> Tensor:
        requests = self._requests if ctx is None or not self._requests else self._by_row(ctx)
        if requests:
            self._worker.steer(requests, logits)
        return logits

    def _by_row(self, ctx: Any) -> dict[int, Any]:
        slots, states = ctx.expanded_idx_mapping.tolist(), self._states
        requests = {row: self._requests[slot] for row, slot in enumerate(slots) if slot in self._requests}
        lengths = states.total_len.gpu.tolist() if requests else []
        for row, request in requests.items():
            start = int(states.prompt_len.np[slots[row]])
            known = 0 if request.prompt is None else start + len(request.output)
            new = states.all_token_ids.gpu[slots[row], known : lengths[slots[row]]].tolist()
            if request.prompt is None:
                request.prompt, new = new[:start], new[start:]
            request.output += new
        return requests

    def _request(self, params: Any, prompt: Sequence[int] | None, output: list[int]) -> Any:
        if not asks_for_steering(params.extra_args):
            return None
        from hf_relatedness.runtimes.vllm.worker import SteeredRequest

        return SteeredRequest(params.extra_args, sorted(params.all_stop_token_ids), prompt, output)

    @cached_property
    def _worker(self) -> Any:
        from hf_relatedness.runtimes.vllm.worker import Worker

        return Worker(self._config)
