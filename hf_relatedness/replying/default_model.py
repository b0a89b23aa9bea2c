"""The model of a responder for which none is named: the best one that this machine can chat with."""

import torch

from hf_relatedness.base import terminal
from hf_relatedness.base.defaults import LARGE_MODEL, SMALL_MODEL
from hf_relatedness.runtimes.loading import has_engine


def default_model(runtime: str | None, device: object, needs_transformers: bool) -> str:
    """Under transformers on a CPU, the large one writes five tokens a second."""
    on_cpu = str(device or torch.accelerator.current_accelerator(check_available=True) or "cpu") == "cpu"
    if runtime == "llama-cpp" or (runtime is None and on_cpu and not needs_transformers and has_engine("llama-cpp")):
        return f"{LARGE_MODEL}:Q4_K_M"
    if not on_cpu:
        return LARGE_MODEL
    if runtime is None and not needs_transformers:
        terminal.note("Using SmolLM2-360M. For the better 1.7B model, on a faster engine: pip install llama-cpp-python")
    return SMALL_MODEL
