"""The user's model, made ready for training: its precision, its new words and its adapter."""

from collections.abc import Sequence
from typing import Any

import regex
import torch

from hf_relatedness.data.turns import Pairs
from hf_relatedness.models.added_words.change import add_words, swap_words
from hf_relatedness.models.added_words.choice import has_whole_words
from hf_relatedness.models.added_words.rows import is_tied, row_count
from hf_relatedness.models.loading import launched_device, load_generator
from hf_relatedness.models.upcast_linear import compute_in_float32
from hf_relatedness.style.lora import with_lora
from hf_relatedness.style.settings import StyleSettings

_FEWEST_USES = 3  # a word that the model can already spell needs this many to learn a token of its own


def load_student(name: str, settings: StyleSettings, mixed: bool, is_frugal: bool, trust: bool) -> tuple[Any, Any]:
    """`is_frugal` is for a large model on a CPU."""
    is_frozen = settings.method == "lora"
    dtype = torch.bfloat16 if is_frozen and mixed else "auto" if is_frozen and is_frugal else torch.float32
    model, tokenizer = load_generator(name, launched_device(), dtype, trust)
    if dtype == "auto":
        compute_in_float32(model)
    return model, tokenizer


def change_vocabulary(
    model: Any, tokenizer: Any, pairs: Pairs, settings: StyleSettings, system: str | None
) -> tuple[Any, dict[str, int]]:
    count, is_paper = settings.words or 0, settings.form == "paper"
    if not (count and hasattr(tokenizer, "backend_tokenizer")):  # without one, a tokenizer cannot be added to
        return tokenizer, {}
    texts = [text for pair in pairs for text in pair[0 if is_paper else 1 :]]
    if settings.swap:
        return swap_words(model, tokenizer, texts, count)
    if settings.method == "lora" and model.config.tie_word_embeddings and not is_tied(model):
        count = min(count, max(0, row_count(model) - len(tokenizer)))  # to load more, peft would resize and ruin it
    if is_paper or has_whole_words(tokenizer):
        return add_words(model, tokenizer, texts, count)
    return add_words(model, tokenizer, _without_words_of(system or "", texts), count, fewest=_FEWEST_USES)


def _without_words_of(system: str, texts: Sequence[str]) -> list[str]:
    """A model copies a name from its prompt by the old pieces, and could not yet do so by a new token."""
    told = set(regex.findall(r"\p{L}+", system))
    return [regex.sub(r"\p{L}+", lambda word: "" if word[0] in told else word[0], text) for text in texts]


def adapted(model: Any, rank: int, tokens: Sequence[int], is_frugal: bool) -> Any:
    """A frugal adapter is on the upper half of the layers, which spares the lower half its backward pass."""
    if not is_frugal:
        return with_lora(model, rank, tokens)
    depth, was_tied = model.config.get_text_config().num_hidden_layers, is_tied(model)
    student = with_lora(model, rank, tokens, first_layer=depth // 2)
    if was_tied:  # the new words' rows learn through the output layer
        model.get_input_embeddings().register_forward_hook(lambda _, __, vectors: vectors.detach())
    return student
