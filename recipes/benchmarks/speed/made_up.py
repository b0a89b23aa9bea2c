"""Inputs for when no real ones are given, and larger ones than there are."""

import gzip
import json
import random
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from pathlib import Path

from hf_relatedness.text import lexicon

DUMP_ROWS = 34_074_917
_RELATIONS = [
    "Antonym",
    "DerivedFrom",
    "EtymologicallyRelatedTo",
    "FormOf",
    "HasContext",
    "IsA",
    "RelatedTo",
    "Synonym",
]
_FOREIGN = {
    "fr": "éeasto",
    "de": "üßenrs",
    "it": "aeiort",
    "es": "ñaeors",
    "ru": "аеинот",
    "ja": "あのか語人日",
    "zh": "的一是人中大",
}
_SOURCE = '{"dataset": "/d/wiktionary/%s", "license": "cc:by-sa/4.0", "sources": [{"contributor": '
_SOURCE += '"/s/resource/wiktionary/%s", "process": "/s/process/wikiparsec/2"}], "weight": 1.0}'


def sentences(seed: int) -> Iterator[str]:
    """Words by their frequency in English, 3 to 60 of them."""
    chance, words = random.Random(seed), lexicon.commonest_words("en", 40_000)
    weights = list(accumulate(10 ** lexicon.zipf(word, "en") for word in words))
    while True:
        yield " ".join(chance.choices(words, cum_weights=weights, k=min(60, 3 + int(chance.expovariate(1 / 9))))) + "."


def write_pairs(path: Path, pairs: Iterable[tuple[str, str]]) -> Path:
    with gzip.open(path, "wt", compresslevel=1, encoding="utf-8") as file:
        file.writelines(json.dumps({"utterance": u, "response": r}) + "\n" for u, r in pairs)
    return path


def corpus(path: Path, pairs: int) -> Path:
    return write_pairs(path, islice(zip(sentences(1), sentences(2), strict=True), pairs))


def graph(path: Path, edges: int = 360_000) -> Path:
    chance, words = random.Random(0), lexicon.commonest_content_words("en", 100_000)
    ends = (words[int(len(words) * chance.random() ** 3)] for _ in range(2 * edges))
    path.write_text("".join(f"{head}\tRelatedTo\t{tail}\n" for head, tail in zip(ends, ends, strict=True)), "utf-8")
    return path


def tenfold(path: Path, pairs: list[tuple[str, str]]) -> Path:
    """Each copy has other responses and some new words, so that distinct word pairs grow as in a real corpus."""
    copies = (
        (utterance, pairs[(row + copy * 7) % len(pairs)][1] + f" {copy}x{row % 9_973}" * (copy > 0 and row % 10 == 0))
        for copy in range(10)
        for row, (utterance, _) in enumerate(pairs)
    )
    return write_pairs(path, copies)


def conceptnet_dump(path: Path, rows: int = DUMP_ROWS) -> Path:
    """In sorted blocks. A tenth of the rows join two English terms, and a quarter have one English end.

    Only the first kind is kept by a reader, so only those differ from block to block.
    """
    chance, words, blocks = random.Random(0), lexicon.commonest_content_words("en", 250_000), 100

    def node(language: str) -> str:
        if language != "en":
            return f"/c/{language}/{''.join(chance.choices(_FOREIGN[language], k=6))}" + chance.choice(["", "/n", "/v"])
        term = words[int(len(words) * chance.random() ** 2)] + f"_{chance.choice(words)}" * (chance.random() < 0.15)
        return f"/c/en/{term}" + chance.choice(["", "/n", "/v"])

    def block(languages: Iterable[tuple[str, str]]) -> bytes:
        edges = sorted((f"/r/{chance.choice(_RELATIONS)}", node(a), node(b), a) for a, b in languages)
        lines = (f"/a/[{r}/,{h}/,{t}/]\t{r}\t{h}\t{t}\t{_SOURCE % (a, a)}\n" for r, h, t, a in edges)
        return gzip.compress("".join(lines).encode(), 6)

    size = rows // blocks
    others = chance.choices(list(_FOREIGN), k=size - size // 10)
    mixed = [("en", other)[:: (-1) ** row] if row < size // 4 else (other, other) for row, other in enumerate(others)]
    rest = block(mixed)
    with path.open("wb") as file:
        file.writelines(block([("en", "en")] * (size // 10)) + rest for _ in range(blocks))
    return path
