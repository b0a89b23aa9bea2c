"""Models and tokenizers from a folder or the Hub: safetensors only, no remote code, and one-line errors."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    TokenizersBackend,
)

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE
from hf_relatedness.base.errors import InputError, first_line, require_one_of
from hf_relatedness.base.names import Name
from hf_relatedness.base.outputs import settle

HAS_ADDED_WORDS = "has_added_words"  # in a tokenizer's config

_VOCABULARY_FILES = ("tokenizer.json", "*vocab*", "*.model", "*.spm", "*.tiktoken", "tekken.json")
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# A load turns off weight tying for the whole process, and puts back what it found: two that overlap leave it off.
_ONE_LOAD_AT_A_TIME = threading.RLock()


def load_generator(
    name: str | Path,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    trust_remote_code: bool = False,
) -> tuple[Any, Any]:
    """A decoder-only or encoder-decoder language model, and its tokenizer."""
    device = choose_device(device)
    dtype = _choose_dtype(dtype, device)
    config = load_config(name, trust_remote_code)
    with loading("model", name):
        if not config.is_encoder_decoder and not getattr(config, "is_decoder", True):
            raise ValueError("it is an encoder, and cannot write text")
        auto_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        is_ours = config.model_type == SEQ2SEQ_TYPE  # its folder has code, for those who lack this package
        return _load(auto_class, name, device, dtype, trust_remote_code and not is_ours)


def load_config(name: str | Path, trust_remote_code: bool = False) -> Any:
    with loading("model", name):
        _require_config(name)
        return AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)


def load_encoder(name: str | Path, device: str | torch.device | None = None) -> tuple[Any, Any]:
    """A sentence encoder and its tokenizer."""
    device = choose_device(device)
    with loading("encoder", name):
        _require_config(name)
        model, tokenizer = _load(AutoModel, name, device, torch.float32, trust_remote_code=False)
        if model.config.is_encoder_decoder or tokenizer.pad_token is None:
            raise ValueError("it is not a sentence encoder")
    return model, tokenizer


def load_tokenizer(name: str | Path, trust_remote_code: bool = False, revision: str = "main") -> Any:
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=trust_remote_code, revision=revision)
        # For some models, such as Qwen2, the Auto class overrules the saved one, and would split added words again.
        if tokenizer.init_kwargs.get(HAS_ADDED_WORDS) and type(tokenizer) is not TokenizersBackend:
            return TokenizersBackend.from_pretrained(name, revision=revision)
    except Exception as error:  # the tokenizers library raises nothing narrower
        raise InputError(f"the tokenizer of {name} cannot be read: {first_line(error)}") from error
    return tokenizer


def choose_device(device: str | torch.device | None) -> torch.device:
    """The named device, or else the accelerator if there is one."""
    if device is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        probe = torch.zeros((), device=device)
        probe.item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        raise InputError(f"cannot use device {str(device)!r}: {first_line(error).partition('. ')[0]}") from error
    return probe.device


def launched_device() -> torch.device:
    """This process's own, under `accelerate launch`."""
    device = choose_device("cpu" if os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true" else None)
    return device if device.type == "cpu" else torch.device(device.type, max(0, int(os.environ.get("LOCAL_RANK", 0))))


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself; emulated, it is slower than float32."""
    if device.type == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _choose_dtype(dtype: str | torch.dtype | None, device: torch.device) -> Any:
    if isinstance(dtype, torch.dtype) or dtype == "auto":  # that of the stored weights
        return dtype
    if dtype is not None:
        require_one_of("dtype", dtype, _DTYPES)
        return _DTYPES[dtype]
    # Never float16 unasked: T5 overflows in it.
    return torch.bfloat16 if device.type == "cuda" and has_bfloat16(device) else torch.float32


def _load(
    auto_class: Any, name: str | Path, device: torch.device, dtype: torch.dtype, trust_remote_code: bool
) -> tuple[Any, Any]:
    patterns = (*_VOCABULARY_FILES, "*.py") if trust_remote_code else _VOCABULARY_FILES
    if Path(name).is_dir() and not any(any(Path(name).glob(pattern)) for pattern in patterns):
        raise ValueError("the folder has no tokenizer.json")
    options = {"use_safetensors": True, "trust_remote_code": trust_remote_code, "output_loading_info": True}
    with _ONE_LOAD_AT_A_TIME:
        model, found = auto_class.from_pretrained(name, dtype=dtype, **options)
    # transformers would fill the gaps with random numbers. A pooler is never used here.
    if missing := sorted(key for key in found["missing_keys"] if "pooler" not in key):
        raise ValueError(f"its weights lack {missing[0]}, so they are incomplete or do not fit its config.json")
    tokenizer = load_tokenizer(name, trust_remote_code)
    _require_rows(model, tokenizer)
    return model.to(device), tokenizer


def _require_rows(model: Any, tokenizer: Any) -> None:
    """A marker for images may lie beyond the embeddings; a token that text or generation uses may not."""
    rows, settings = len(model.get_input_embeddings().weight), getattr(model, "generation_config", None)
    named = [getattr(settings, f"{role}_token_id", None) for role in ("eos", "decoder_start")]
    used = [token for own in named if own is not None for token in (own if isinstance(own, list) else [own])]
    if not all(type(token) is int and 0 <= token < rows for token in (*used, tokenizer.vocab_size - 1)):
        raise ValueError(f"its tokenizer or its generation_config.json has tokens beyond its {rows:,} embeddings")


def _require_config(name: str | Path) -> None:
    settle(Path(name))
    if Path(name).is_dir() and not (Path(name) / "config.json").is_file():
        raise ValueError("the folder has no config.json")


@contextmanager
def loading(role: str, name: Name) -> Iterator[None]:
    try:
        yield
    except (KeyError, OSError, RuntimeError, TypeError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load {role} {str(name)!r}: {first_line(error)}") from error
