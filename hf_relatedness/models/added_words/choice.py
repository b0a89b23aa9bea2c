"""The words of a style corpus that a tokenizer has no token for."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import regex

from hf_relatedness.text import lexicon, words
from hf_relatedness.tokens.pieces import Codec

_TYPICAL = 5  # times as frequent as in the language at large
# The apostrophe stays out, since most tokenizers split there before they look a word up.
_SPACED_WORD = regex.compile(r"(?<= )[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}ー]]+(?![\w'’])", regex.V1)


def style_words(texts: Iterable[str], tokenizer: Any, fewest: int = 1) -> list[str]:
    """Those said at least `fewest` times that are unknown, or typical and of several tokens; commonest first.

    T5 writes "a" in two tokens, but it knows that word better than a speaker's lines could teach it anew.
    """
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(words_in(text, tokenizer))
    common = [word for word, count in counts.most_common() if count >= fewest]
    if has_whole_words(tokenizer):
        known = tokenizer.get_vocab()
        return [word for word in common if word not in known]
    spelled = zip(common, pieces_of(common, tokenizer), strict=True)

    def is_typical(word: str) -> bool:
        usual = 10 ** (lexicon.zipf(word.lower(), "ja" if is_unspaced(word) else "en") - 9)
        return counts[word] >= _TYPICAL * usual * total

    unknown, total = tokenizer.unk_token_id, counts.total()
    return [word for word, pieces in spelled if unknown in pieces or (len(pieces) > 1 and is_typical(word))]


def words_in(text: str, tokenizer: Any) -> list[str]:
    """As the tokenizer would meet them: folded for our own, and for any other as written inside a sentence."""
    if language := getattr(tokenizer, "language", None) if has_whole_words(tokenizer) else None:
        return words.split(text, language)
    japanese = words.split(text, "ja") if words.JAPANESE_LETTER.search(text) else []
    return [*_SPACED_WORD.findall(text), *(word for word in japanese if is_unspaced(word) and word in text)]


def pieces_of(listed: list[str], tokenizer: Any) -> list[list[int]]:
    return Codec(tokenizer).encode([word if is_unspaced(word) else f" {word}" for word in listed])


def is_unspaced(word: str) -> bool:
    return bool(words.JAPANESE_LETTER.match(word))


def has_whole_words(tokenizer: Any) -> bool:
    return type(tokenizer.backend_tokenizer.model).__name__ == "WordLevel"
