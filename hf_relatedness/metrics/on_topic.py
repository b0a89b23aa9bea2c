"""How often a reply points to its utterance: whole (relevant), or without the words that the two share (on topic)."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Unavailable
from hf_relatedness.models.sentence_encoder import SentenceEncoder
from hf_relatedness.text import words

_POOL = 1_000
_NEAREST_SHARE = 0.01
_SHARED_LETTERS = 5


class OnTopic:
    """A hit is a reply whose own utterance is among the 10 nearest of 1,000, or the nearest 1% of fewer.

    It keeps what it has embedded, since systems share their utterances and many of their replies.
    """

    def __init__(self, name: str, load: Callable[[], SentenceEncoder], more_utterances: Sequence[str]) -> None:
        self._name = name
        self._load = load
        self._more_utterances = more_utterances
        self._prefix = "query: " if "e5-" in name else ""  # as E5 was trained
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def __call__(self, sample: Sample, whole: bool = False) -> Statistic:
        utterances, language = sample.utterance_texts, sample.language
        pool = self._pool(utterances, language)
        if len(pool) < 2:
            raise Unavailable("a reply must be told apart from other utterances, and there is only one")
        pairs = zip(utterances, sample.reply_texts, strict=True)
        rests = [reply.strip() if whole else _rest(utterance, reply, language) for utterance, reply in pairs]
        replies = self._embed(rests)
        nearness = replies @ self._embed(list(pool.values())).T  # [replies, pool]
        # An utterance that is not in the pool takes the last one's place, so that each has as many rivals.
        places = {key: place for place, key in enumerate(pool)}
        own_places = [places.get(_key(utterance, language), -1) for utterance in utterances]
        nearness[np.arange(len(sample)), own_places] = -np.inf
        own = (replies * self._embed(utterances)).sum(1, keepdims=True)
        nearest = max(1, round(len(pool) * _NEAREST_SHARE))
        hits = ((nearness > own).sum(1) < nearest) & np.array([bool(rest) for rest in rests])

        deleted = "nothing" if whole else "lemma" if language == "ja" else f"first-{_SHARED_LETTERS}-letters"
        signature = f"{sample.splitting}|delete:{deleted}|encoder:{self._name}|nearest:{nearest}/{len(pool)}"
        caveat = f"with {len(pool)} distinct utterances, chance alone puts {1 / len(pool):.0%} of replies on topic"
        return Statistic.ratio(100 * hits, 1, signature, caveat if len(pool) * _NEAREST_SHARE < 0.5 else None)

    def _pool(self, utterances: Sequence[str], language: str) -> dict[str, str]:
        """Distinct utterances, drawn by their hash so that the order of a file has no effect."""
        pool: dict[str, str] = {}
        for texts in (utterances, self._more_utterances):
            for text in sorted(set(texts), key=lambda text: (zlib.crc32(text.encode()), text)):
                if len(pool) == _POOL:
                    break
                pool.setdefault(_key(text, language), text)
        return pool

    def _embed(self, texts: Sequence[str]) -> NDArray[Any]:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._load().embed([self._prefix + text for text in new]), strict=True))
        return np.array([self._vectors[text] for text in texts])


def _key(utterance: str, language: str) -> str:
    """ "Thanks!" is no rival to "thanks."."""
    return " ".join(words.split(utterance, language))


def _rest(utterance: str, reply: str, language: str) -> str:
    if language == "ja":
        taken = {lemma for _, lemma in words.japanese_lemmas(utterance)}
        return "".join(word for word, lemma in words.japanese_lemmas(reply) if lemma not in taken)
    taken = {word[:_SHARED_LETTERS] for word in words.split(utterance, language)}
    return " ".join(word for word in words.split(reply, language) if word[:_SHARED_LETTERS] not in taken)
