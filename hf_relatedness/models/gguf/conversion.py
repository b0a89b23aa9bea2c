"""A model's weights and sizes in llama.cpp's layout, by the `gguf` package."""

import hashlib
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path
from torch import Tensor
from transformers.pytorch_utils import Conv1D
from transformers.utils.hub import cached_file

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError, require_one_of
from hf_relatedness.base.names import shown
from hf_relatedness.base.outputs import staged
from hf_relatedness.models.gguf.vocabulary import add_vocabulary, splitting_of
from hf_relatedness.models.loading import loading
from hf_relatedness.models.saved_style import FILE_NAME, is_whole_model, load_styled
from hf_relatedness.tokens.prompts import ModelTraits

_IN_NUMPY = ("f32", "f16", "bf16", "q8_0")
_BY_LLAMA_CPP = ("q6_k", "q5_k_m", "q5_k_s", "q5_0", "q4_k_m", "q4_k_s", "q4_0", "q3_k_m", "q2_k")
_ARCHITECTURES = {"mistral": "LLAMA"} | {
    name: name.upper() for name in ("llama", "smollm3", "granite", "qwen2", "qwen3", "gpt2")
}
# These rotate adjacent pairs of a head's numbers, where transformers rotates its two halves.
_ROTATING_PAIRS = (gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.SMOLLM3, gguf.MODEL_ARCH.GRANITE)
_VERSION = 1  # of what is written, for the cache


def require_quantisation(quantize: str) -> None:
    require_one_of("quantize", quantize, _IN_NUMPY + _BY_LLAMA_CPP)
    if quantize in _BY_LLAMA_CPP and not find_spec("llama_cpp"):
        raise InputError(f'{quantize} needs the "llama-cpp" extra: pip install llama-cpp-python; or choose q8_0')


def load_for_gguf(name: str, style_strength: float, trust_remote_code: bool) -> tuple[Any, Any]:
    dtype = "auto" if is_whole_model(name, style_strength) else "float32"  # an adapter is merged in full precision
    model, tokenizer = load_styled(name, style_strength, device="cpu", dtype=dtype, trust_remote_code=trust_remote_code)
    scaling = getattr(model.config, "rope_parameters", {}).get("rope_type", "default")
    if (
        model.config.model_type not in _ARCHITECTURES
        or scaling not in ("default", "llama3")
        or not splitting_of(tokenizer)
    ):
        raise InputError(
            f"{name} cannot be converted: only {', '.join(_ARCHITECTURES)} models with a byte-level BPE tokenizer can. "
            "For another, use llama.cpp's convert_hf_to_gguf.py, and give its file as the model"
        )
    return model, tokenizer


def write_gguf(model: Any, tokenizer: Any, name: str, path: Path, quantize: str) -> None:
    if quantize in _BY_LLAMA_CPP:
        import llama_cpp

        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quantize.upper()}")
        write_gguf(model, tokenizer, name, whole := path.with_name(f"{path.name}.f16"), "f16")
        try:
            terminal.quiet_llama_cpp()
            if llama_cpp.llama_model_quantize(bytes(whole), bytes(path), options):
                raise InputError(f"llama.cpp could not write {quantize}; is the disk full?")
        finally:
            whole.unlink()
        return

    config, architecture = model.config, gguf.MODEL_ARCH[_ARCHITECTURES[model.config.model_type]]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture], use_temp_file=True)
    writer.add_name(shown(name))
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if quantize == "f32" else f"MOSTLY_{quantize.upper()}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_sizes(writer, config)
    add_vocabulary(writer, tokenizer, len(model.get_input_embeddings().weight), list(ModelTraits.of(model).endings))
    for tensor_name, weight in _tensors(model, architecture):
        kind = gguf.GGMLQuantizationType[quantize.upper()]
        if weight.dim() == 1 or "position_embd" in tensor_name or weight.shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
            kind = gguf.GGMLQuantizationType.F32
        writer.add_tensor(
            tensor_name, gguf.quantize(np.ascontiguousarray(weight.float().numpy()), kind), raw_dtype=kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def cached_gguf(name: str, quantize: str, style_strength: float, trust_remote_code: bool) -> Path:
    """The file for a transformers model, which is converted again when the model changes."""
    with loading("model", name):
        found = cached_file(name, "config.json" if is_whole_model(name, 1) else FILE_NAME)
    source = Path(str(found)).parent.resolve()  # a Hub model's folder is named for its commit
    stamps = sorted((file.name, file.stat().st_mtime_ns) for file in source.iterdir() if Path(name).is_dir())
    key = hashlib.sha256(repr((_VERSION, str(source), stamps, style_strength)).encode()).hexdigest()[:16]
    path = cached_assets_path("hf_relatedness", "gguf") / f"{key}-{quantize}.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            terminal.note(f"Converting {name} to GGUF (once).")
            with staged(path) as draft:
                write_gguf(*load_for_gguf(name, style_strength, trust_remote_code), name, draft, quantize)
    return path


def _add_sizes(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(config.n_inner or 4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    for add in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
        add(head_size)
    if config.model_type == "granite":
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_logit_scale(config.logits_scaling)


def _tensors(model: Any, architecture: gguf.MODEL_ARCH) -> Iterator[tuple[str, Tensor]]:
    config = model.config
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for own_name, weight in model.named_parameters():  # a tied output layer comes once
        name, weight = str(names.get_name(own_name, (".weight", ".bias"))), weight.detach()
        if isinstance(model.get_submodule(own_name.rpartition(".")[0]), Conv1D):
            weight = weight.t()
        heads = {"attn_q": "num_attention_heads", "attn_k": "num_key_value_heads"}.get(name.split(".")[-2])
        if heads and architecture in _ROTATING_PAIRS:
            weight = weight.unflatten(0, (getattr(config, heads), 2, -1)).transpose(1, 2).flatten(0, 2)
        yield name, weight
    if getattr(config, "rope_parameters", {}).get("rope_type") == "llama3":  # as a divisor of each frequency
        scaled = model.model.rotary_emb.inv_freq.float()
        plain = config.rope_parameters["rope_theta"] ** -(torch.arange(len(scaled)) / len(scaled))
        yield "rope_freqs.weight", plain / scaled
