"""A copy of a tokenizer that has a token for each of some words.

`add_tokens` cuts a text wherever a word's letters occur: inside longer words, and at a cost to spaces and accents.
So where it can, a word joins the tokenizer's own vocabulary, in which it is only found whole.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokenizers import Tokenizer
from transformers import TokenizersBackend

from hf_relatedness.base.errors import InputError
from hf_relatedness.models.added_words.choice import has_whole_words, is_unspaced, pieces_of, words_in
from hf_relatedness.models.loading import HAS_ADDED_WORDS
from hf_relatedness.text import lexicon
from hf_relatedness.tokens.pieces import Codec

_KNOWN_WORDS = 50_000
_UNIGRAM_LEAD = 1e-3  # so slight that the new piece only wins where its old pieces did


def with_words(tokenizer: Any, words: Sequence[str], texts: Sequence[str], most: int) -> tuple[Any, dict[str, int]]:
    """The new tokenizer, and the ids of the first `most` words that can be added without harm.

    A word is passed over if it would cut a longer one in two, or change how it or any of `texts` comes back.
    """
    require_backend(tokenizer)
    words = [word for word in dict.fromkeys(words) if word.strip()]
    cutting = [word for word in words if is_unspaced(word) or _entry(tokenizer, word) is None]
    inside_others = set() if has_whole_words(tokenizer) else _inside_others(cutting, texts, tokenizer)
    words = [word for word in words if word not in inside_others]
    while True:
        chosen = words[:most]
        ids = {word: len(tokenizer) + place for place, word in enumerate(chosen)}
        extended = rewritten(tokenizer, _layout_with(tokenizer, ids))
        if has_whole_words(tokenizer) or not (harmful := _harmful(tokenizer, extended, ids, texts)):
            return extended, ids
        words = [word for word in words if word not in harmful]


def require_backend(tokenizer: Any) -> None:
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"words cannot be added to a {type(tokenizer).__name__}, which has no tokenizer.json")


def layout_of(tokenizer: Any) -> dict[str, Any]:
    """The content of `tokenizer.json`, without the padding of the last call."""
    layout: dict[str, Any] = json.loads(tokenizer.backend_tokenizer.to_str())
    return layout | {"padding": None, "truncation": None}


def rewritten(tokenizer: Any, layout: dict[str, Any]) -> Any:
    """As the plain class, since a model's own would rebuild it at each load, from its vocabulary alone."""
    is_stock = type(tokenizer).__module__.startswith("transformers.")
    with TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        Tokenizer.from_str(json.dumps(layout)).save(str(Path(folder) / "tokenizer.json"))
        kind: Any = TokenizersBackend if is_stock else type(tokenizer)
        mark = {HAS_ADDED_WORDS: True} if is_stock else {}
        return kind.from_pretrained(folder, model_input_names=tokenizer.model_input_names, **mark)


def _layout_with(tokenizer: Any, ids: dict[str, int]) -> dict[str, Any]:
    layout = layout_of(tokenizer)
    model, marked = layout["model"], layout["added_tokens"]
    entries = {token["id"]: (token["content"], -1e4) for token in marked}
    for (word, token), pieces in zip(ids.items(), pieces_of(list(ids), tokenizer), strict=True):
        entry = _entry(tokenizer, word)
        if entry is None:
            entry = word if is_unspaced(word) else f" {word}"
            plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
            marked.append({"id": token, "content": entry, **plain})
        score = 0.0
        if model["type"] == "Unigram" and tokenizer.unk_token_id not in pieces and not is_unspaced(word):
            score = sum(model["vocab"][piece][1] for piece in pieces) + _UNIGRAM_LEAD
        entries[token] = entry, score

    # Tokens that stood after the vocabulary join it too, or they would be given the new words' ids.
    later = [(token, *entries[token]) for token in sorted(entries) if token >= len(model["vocab"])]
    if model["type"] == "Unigram":
        model["vocab"] += [[entry, score] for _, entry, score in later]
    else:
        model["vocab"] = {entry: token for token, entry, _ in later} | model["vocab"]
    if model["type"] == "BPE" and any(_entry(tokenizer, word) for word in ids):
        model["ignore_merges"] = True  # a word that is in the vocabulary is taken whole
    return layout


def _entry(tokenizer: Any, word: str) -> str | None:
    """The word as the vocabulary would hold it; None if the tokenizer does not set it apart from its neighbours."""
    backend = tokenizer.backend_tokenizer
    if is_unspaced(word) and type(backend.model).__name__ == "BPE":
        return None

    def parts(text: str) -> list[str]:
        text = backend.normalizer.normalize_str(text) if backend.normalizer else text
        return [part for part, _ in backend.pre_tokenizer.pre_tokenize_str(text)] if backend.pre_tokenizer else [text]

    found = parts(f"a {word} a")
    if len(found) != 3:
        return None
    return found[1].removeprefix("▁") if is_unspaced(word) else found[1]


def _inside_others(words: list[str], texts: Sequence[str], tokenizer: Any) -> set[str]:
    """Those that a longer word holds, in `texts` or in common use. With its space, a word can only begin one."""
    if not words:
        return set()
    known = {word for text in texts for word in words_in(text, tokenizer)}
    for language in {"ja" if is_unspaced(word) else "en" for word in words}:
        known.update(lexicon.commonest_words(language, _KNOWN_WORDS))
    listed = "".join(f" {word}\n" for word in {word.lower() for word in known})

    def is_inside(word: str) -> bool:
        return listed.count(word if is_unspaced(word) else f" {word}") > listed.count(f" {word}\n")

    return {word for word in words if is_inside(word.lower())}


def _harmful(old: Any, new: Any, ids: dict[str, int], texts: Iterable[str]) -> set[str]:
    trials = [f"a {word}, {word} a" if not is_unspaced(word) else f"a{word}、{word}a" for word in ids]
    every, codecs = [*trials, *texts], (Codec(old), Codec(new))
    rows = [codec.encode(every) for codec in codecs]
    harmful = {word for (word, token), row in zip(ids.items(), rows[1], strict=False) if token not in row}
    words = {token: word for word, token in ids.items()}
    backs = (codec.decode(own) for codec, own in zip(codecs, rows, strict=True))
    for place, (before, after, back_before, back_after) in enumerate(zip(*rows, *backs, strict=True)):
        if (
            place == len(trials) and harmful
        ):  # a text that holds a harmful word would tell against the rest of its words
            break
        if back_after != back_before and old.unk_token_id not in before:
            if words.keys().isdisjoint(after):
                raise InputError(f"adding words to this tokenizer would change the text {every[place]!r:.60}")
            harmful |= {words[token] for token in after if token in words}
    return harmful
