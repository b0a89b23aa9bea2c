"""The two ways to give a model a speaker's words."""

from collections.abc import Sequence
from typing import Any

from hf_relatedness.base.errors import InputError, require_at_least, require_texts
from hf_relatedness.models.added_words.choice import has_whole_words, pieces_of, style_words
from hf_relatedness.models.added_words.rows import start_rows
from hf_relatedness.models.added_words.tokens import layout_of, require_backend, rewritten, with_words


def add_words(
    model: Any, tokenizer: Any, texts: Sequence[str], count: int = 100, *, fewest: int = 1
) -> tuple[Any, dict[str, int]]:
    """Add tokens for the `count` commonest words of `texts` that have none and come at least `fewest` times.

    The model is changed in place, and behaves as before on other text. Returns a new tokenizer, and the words' ids.
    """
    _check(tokenizer, texts, count)
    extended, ids = with_words(tokenizer, style_words(texts, tokenizer, fewest), texts, count)
    start_words(model, tokenizer, ids)
    return (extended if ids else tokenizer), ids


def swap_words(model: Any, tokenizer: Any, texts: Sequence[str], count: int = 500) -> tuple[Any, dict[str, int]]:
    """The swap of Akama et al.: as `add_words`, but the new words take the slots of the rarest, which become unknown.

    The tokenizer must be one of whole words, numbered from the commonest. `model` may be None.
    """
    _check(tokenizer, texts, count)
    if not has_whole_words(tokenizer):
        raise InputError("only a tokenizer of whole words has unknown words to swap; add words instead")
    layout = layout_of(tokenizer)
    vocabulary, special = layout["model"]["vocab"], set(tokenizer.all_special_tokens)
    rarest = sorted(vocabulary.keys() - special, key=vocabulary.get, reverse=True)
    swaps = zip(style_words(texts, tokenizer)[:count], rarest, strict=False)
    ids = {word: vocabulary.pop(evicted) for word, evicted in swaps}
    vocabulary |= ids
    if model is not None:
        start_words(model, tokenizer, ids)
    return rewritten(tokenizer, layout), ids


def start_words(model: Any, old_tokenizer: Any, ids: dict[str, int]) -> None:
    """Start the row of each word's new id from the tokens that it had."""
    pieces = dict(zip(ids.values(), pieces_of(list(ids), old_tokenizer), strict=True))
    start_rows(model, pieces, share_out=bool(ids) and has_whole_words(old_tokenizer))


def _check(tokenizer: Any, texts: Sequence[str], count: int) -> None:
    require_backend(tokenizer)
    require_texts("texts", texts)
    require_at_least("the number of words", count, 0)
