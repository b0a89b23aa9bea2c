"""A model's name to a runtime. An engine is imported only when it is chosen."""

from importlib.util import find_spec
from typing import Any, get_args

from hf_relatedness.base.defaults import RuntimeName
from hf_relatedness.base.errors import InputError, require_at_least, require_one_of
from hf_relatedness.hub.gguf_files import names_gguf
from hf_relatedness.runtimes.base import Runtime

_MODULES = {"llama-cpp": "llama_cpp", "vllm": "vllm"}  # by the name of the runtime, and of its extra


def runtime_for(model: str, runtime: str | None) -> str:
    """The one that is named, if it can be used, or else the one that follows from the model."""
    is_gguf = names_gguf(model)
    require_one_of("runtime", runtime := runtime or ("llama-cpp" if is_gguf else "transformers"), get_args(RuntimeName))
    if is_gguf and runtime != "llama-cpp":
        raise InputError(f"{model} is a GGUF model, which runs on llama-cpp and not on {runtime}; leave --runtime out")
    require_engine(runtime)
    return runtime


def has_engine(runtime: str) -> bool:
    return runtime not in _MODULES or bool(find_spec(_MODULES[runtime]))


def require_engine(runtime: str) -> None:
    if not has_engine(runtime):
        package = "llama-cpp-python" if runtime == "llama-cpp" else runtime
        raise InputError(f'the runtime {runtime} needs the "{runtime}" extra: pip install {package}')


def load_runtime(
    runtime: str, model: str, style_strength: float = 1.0, context_size: int | None = None, **where: Any
) -> Runtime:
    """`where` are `device`, `dtype` and `trust_remote_code`."""
    require_at_least("context_size", 1 if context_size is None else context_size, 1)
    if runtime == "llama-cpp":
        from hf_relatedness.runtimes.llama_cpp.runtime import LlamaCppRuntime as Loaded
    elif runtime == "vllm":
        from hf_relatedness.runtimes.vllm.runtime import VllmRuntime as Loaded  # type: ignore[assignment]
    else:
        from hf_relatedness.runtimes.transformers.runtime import TransformersRuntime as Loaded  # type: ignore[assignment]
    return Loaded.load(model, style_strength, context_size, **where)
