"""Words without their endings, so that "leaking" finds "leak", and "vibrates" finds "vibration"."""

import re
from functools import cache, lru_cache
from typing import Any

import simplemma

from hf_relatedness.text.words import fold, japanese_lemmas, split


def in_dictionary_form(text: str, language: str) -> str:
    if language == "ja":
        return "".join(lemma for _, lemma in japanese_lemmas(text))
    return " ".join(map(_lemma, split(text, language)))


def stems(text: str, language: str) -> dict[str, str]:
    """Each distinct word of `text`, with what it shares with its other forms."""
    if language == "ja":
        return dict(japanese_lemmas(text))
    return {word: _stem(word) for word in split(text, language)}


@lru_cache(65_536)
def _lemma(word: str) -> str:
    return fold(simplemma.lemmatize(word, "en"))


@lru_cache(65_536)
def _stem(word: str) -> str:
    """Snowball keeps a final y, which would part "rusty" from "rust", and "delivery" from "deliver"."""
    return re.sub("(?<=...)(er)?i$", "", _stemmer().stem(_lemma(word)))


@cache
def _stemmer() -> Any:
    from nltk.stem import SnowballStemmer  # NLTK takes a second to import

    return SnowballStemmer("english")
