"""A style on disk, and how it is put on its base model at some strength."""

import copy
import os
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError
from torch import nn
from transformers.utils.peft_utils import find_adapter_config_file

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.base.names import NOT_SHARED, Name
from hf_relatedness.base.versioned import read_versioned, versioned
from hf_relatedness.models.added_words.change import start_words
from hf_relatedness.models.loading import load_generator, load_tokenizer, loading

FORMAT = "hf-relatedness-style"
FORMAT_VERSION = 1
FILE_NAME = "style.json"
ADAPTER = "adapter"  # the folder, inside a merged model's, that holds it alone
STRONGEST = 2.0

_ADAPTER_WEIGHTS = "adapter_model.safetensors"
_SAMPLED_WEIGHTS = 32


@dataclass(frozen=True)
class SavedStyle:
    base: str  # the model's name or folder
    base_weights: list[float]  # a few, by which to know it
    words: dict[str, int]  # those that were added or swapped in, with their ids

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_bytes(versioned(FORMAT, FORMAT_VERSION, asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder} is not a style: it has no {FILE_NAME}; see `hf-relatedness style`")
        try:
            style = cls(**read_versioned(folder / FILE_NAME, FORMAT, FORMAT_VERSION, "style"))
            numbers = [
                *(type(token) is int for token in style.words.values()),
                *(type(w) is float for w in style.base_weights),
            ]
            if not (isinstance(style.base, str) and all(numbers)):
                raise ValueError("it has been altered")
        except (AttributeError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"cannot use {folder / FILE_NAME}: {error}") from error
        return style


def weight_sample(model: Any) -> list[float]:
    """From the last matrix inside the model, which every style changes."""
    outer = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    inner = [weight for weight in model.parameters() if weight.dim() == 2 and all(weight is not own for own in outer)]
    return list(inner[-1].flatten()[:_SAMPLED_WEIGHTS].tolist())


def is_whole_model(name: str, strength: float) -> bool:
    """False for a style's adapter, and for a style at another strength than it was saved at."""
    require_strength(strength)
    with loading("model", name):
        return strength == 1 and find_adapter_config_file(name) is None


def load_styled(name: str, strength: float = 1.0, **options: Any) -> tuple[Any, Any]:
    """`load_generator`, also for a style that is no whole model."""
    if is_whole_model(name, strength):
        return load_generator(name, **options)
    folder = _locate(name)
    if (base := SavedStyle.load(folder).base) == NOT_SHARED:
        raise InputError(f"the base model of {name} was not shared, so it has only the strength 1")
    model, tokenizer = load_generator(base, **options)
    return _put_on(model, tokenizer, name, folder, strength, True, options.get("trust_remote_code", False))


def base_of(name: str) -> str | None:
    """The model that a style names, unless that was not shared."""
    base = SavedStyle.load(_locate(name)).base
    return None if base == NOT_SHARED else base


def put_on(base: Any, base_tokenizer: Any, name: Name, strength: float = 1.0) -> tuple[Any, Any]:
    """A model and a tokenizer in the style. An adapter's shares the weights of `base`, and leaves them as they are."""
    require_strength(strength)
    return _put_on(base, base_tokenizer, name, _locate(os.fspath(name)), strength, merge=False, trust_remote_code=False)


def _put_on(
    base: Any, base_tokenizer: Any, name: Name, folder: Path, strength: float, merge: bool, trust_remote_code: bool
) -> tuple[Any, Any]:
    """`name` is for messages, and `folder` is where it was found. `merge` changes the weights of `base`."""
    style = SavedStyle.load(folder)
    own, expected = torch.tensor(weight_sample(base)), torch.tensor(style.base_weights)
    if own.shape != expected.shape or not torch.allclose(own, expected, rtol=0.01, atol=1e-5):
        raise InputError(f"the style {name} was trained on other weights; it names {style.base} as its base")
    if strength == 0:
        return base, base_tokenizer
    tokenizer = load_tokenizer(folder, trust_remote_code)
    if not all(0 <= token < len(tokenizer) for token in style.words.values()):
        raise InputError(f"the style {name} is damaged: its tokenizer lacks its words")
    model = _sharing_weights(base)
    start_words(model, base_tokenizer, style.words)
    if (folder / _ADAPTER_WEIGHTS).is_file():
        with loading("style", name):
            return _adapted(model, folder, strength, merge), tokenizer
    styled, _ = load_generator(folder, base.device, base.dtype, trust_remote_code)
    with torch.no_grad():
        for weight_name, weight in styled.named_parameters():
            weight.lerp_(model.get_parameter(weight_name), 1 - strength)
    return styled, tokenizer


@torch.no_grad()
def scale_adapter(adapted: Any, factor: float) -> None:
    """Multiply all that a peft model has learnt."""
    for name, weight in adapted.named_parameters():  # a shared tensor comes once
        if ".lora_B." in name:
            weight.mul_(factor)
        elif ".trainable_tokens_delta." in name:
            layer = adapted.get_submodule(name.partition(".trainable_tokens_delta.")[0])
            weight.lerp_(layer.trainable_tokens_original["default"].to(weight), 1 - factor)


def require_strength(strength: float) -> None:
    if not 0 <= strength <= STRONGEST:
        raise InputError(f"a style's strength must be from 0 to {STRONGEST:g}, not {strength}")


def _sharing_weights(model: Any) -> Any:
    shared: dict[int, Any] = {id(weight): nn.Parameter(weight.data, False) for weight in model.parameters()}
    return copy.deepcopy(model, shared | {id(buffer): buffer for buffer in model.buffers()})


@torch.no_grad()
def _adapted(model: Any, folder: Path, strength: float, merge: bool) -> Any:
    from peft import PeftModel
    from peft.tuners.trainable_tokens import TrainableTokensLayer

    adapted = PeftModel.from_pretrained(model, folder, autocast_adapter_dtype=merge, torch_device=str(model.device))
    scale_adapter(adapted, strength)
    if merge:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")  # flan-t5's never were
            return adapted.merge_and_unload().eval()
    for layer in adapted.modules():
        if isinstance(layer, TrainableTokensLayer):  # unmerged, peft would copy the style's embeddings at every step
            layer.merge()
    return adapted.get_base_model().eval()


def _locate(name: str) -> Path:
    """The adapter's folder where there is one."""
    folder = Path(name)
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(name, allow_patterns=[f"{ADAPTER}/*", FILE_NAME]))
            if (folder / FILE_NAME).is_file() and not (folder / ADAPTER).is_dir():
                snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"])
        except (OSError, HFValidationError) as error:
            raise InputError(f"{name} is neither a style's folder nor one on the Hub: {first_line(error)}") from error
    return folder / ADAPTER if (folder / ADAPTER / FILE_NAME).is_file() else folder
