"""A WordNet that is already on this machine, as NLTK's data or as the system's package. Nothing is downloaded."""

import io
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader

_SYSTEM_FOLDER = "/usr/share/wordnet"
_LEXICOGRAPHER_FILES = 45


class _Reader(WordNetCorpusReader):  # type: ignore[misc]
    """English synonyms only, which need neither the `lexnames` that Debian leaves out nor other languages' data."""

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{number} unnamed 0\n" for number in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        return None


@cache
def installed_wordnet() -> Any:
    """NLTK's reader, or None. `WNSEARCHDIR` is WordNet's own way to name its folder."""
    root = None
    for name in ("corpora/wordnet/", "corpora/wordnet.zip/wordnet/"):
        try:
            root = nltk.data.find(name)
        except LookupError:
            continue
    folder = os.environ.get("WNSEARCHDIR", _SYSTEM_FOLDER)
    if root is None and (Path(folder) / "data.noun").is_file():
        nltk.data.path.append(root := folder)  # NLTK reads only under its own paths
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return root and _Reader(root, None)
