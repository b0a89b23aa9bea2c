"""The index that needs no data: word vectors from a sentence encoder, scored against the whole utterance."""

import hashlib
import json
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.base.errors import InputError, require_one_of
from hf_relatedness.base.names import Name, is_local
from hf_relatedness.hub import transfer
from hf_relatedness.index import folder
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.explanation import Explanation
from hf_relatedness.text import lexicon
from hf_relatedness.text.words import SPLITTINGS, fold_term, split

if TYPE_CHECKING:
    import torch

    from hf_relatedness.models.sentence_encoder import SentenceEncoder

_VOCABULARY_SIZE = 24_000
_FEWEST_WORDS = 100  # a score is a z-score among the words, which a handful cannot give
_ZERO_Z, _ONE_Z = 2.0, 4.5  # the z-scores that map to 0 and 1
_FULL_SCORE = 0.75
# English neighbours are near synonyms, which read badly where the model did not half want them.
_MOST_BOOST = {"en": 0.5, "ja": 1.0}
_LEAST_Z = 2.5  # below it, words are near by chance
_STEM_LETTERS = 5


class EncoderIndex(RelatednessIndex):
    kind = "encoder"

    def __init__(
        self,
        words: list[str],
        vectors: NDArray[np.float16],
        centre: NDArray[np.float32],
        encoder_name: str,
        language: str,
    ) -> None:
        super().__init__(words, language, _FULL_SCORE, _MOST_BOOST[language])
        self.vectors = vectors.astype(np.float32)  # [words, size], centred and of unit length
        self.centre = centre
        self.encoder_name = encoder_name
        self._encoder: SentenceEncoder | None = None
        self._loading = threading.Lock()

    @classmethod
    def cached_or_built(
        cls,
        name: Name | None,
        language: str,
        words: Sequence[str] | None,
        device: "str | torch.device | None",
    ) -> Self:
        from filelock import FileLock
        from huggingface_hub import cached_assets_path

        from hf_relatedness.models.sentence_encoder import SentenceEncoder

        require_one_of("language", language, SPLITTINGS)
        name = name or DEFAULT_ENCODERS[language]
        name = str(Path(name).resolve() if Path(name).is_dir() else name)
        if words is None:
            words = lexicon.commonest_content_words(language, _VOCABULARY_SIZE)
        else:
            words = list(dict.fromkeys(filter(None, (fold_term(word, language) for word in words))))
        if len(words) < _FEWEST_WORDS:
            raise InputError(f"an encoder index needs at least {_FEWEST_WORDS} words, not {len(words)}")
        encoder = SentenceEncoder(name, device)

        key = hashlib.sha256(json.dumps([folder.FORMAT_VERSION, name, language, words]).encode()).hexdigest()[:16]
        directory = cached_assets_path("hf_relatedness", "indexes") / key
        with FileLock(directory.with_suffix(".lock")):  # of two first runs, one builds and the other waits
            with suppress(InputError):  # absent, damaged, or from older weights
                index = RelatednessIndex.from_pretrained(directory)
                if isinstance(index, cls):
                    index._adopt(encoder)
                    return index
            vectors = encoder.embed(words, progress="Building the word index (once)")
            centre = vectors.mean(axis=0)
            index = cls(words, _centred(vectors, centre).astype(np.float16), centre, name, language)
            index._encoder = encoder
            shutil.rmtree(directory, ignore_errors=True)
            index.save_pretrained(directory)
        return index

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, loads an encoder of its own."""
        return type(self).from_stored, (self.to_stored(),)

    def __str__(self) -> str:
        return f"an index of {len(self.words):,} words ({self.language}) from {self.encoder_name}"

    def _scores(self, utterances: Sequence[str], foreign: Sequence[bool]) -> sparse.csr_array:
        scores = np.zeros((len(utterances), len(self.words)), dtype=np.float32)
        rows = [row for row, utterance in enumerate(utterances) if not foreign[row] and self._known_words(utterance)]
        if rows:
            cosines = self._cosines(self._embed([utterances[row] for row in rows]))
            z = (cosines - cosines.mean(axis=1, keepdims=True)) / cosines.std(axis=1, keepdims=True)
            scores[rows] = np.where(z < _LEAST_Z, 0, (z - _ZERO_Z) / (_ONE_Z - _ZERO_Z))
        for row in rows:  # boosting the utterance's own words, in any inflection, is parroting
            for word in split(utterances[row], self.language):
                scores[row, self._by_stem.get(_stem(word), [])] = 0
        return sparse.csr_array(scores)

    def _explain(self, utterance: str, word: str, score: float) -> Explanation:
        sources = self._known_words(utterance)
        return Explanation(word, sources[(self._embed(sources) @ self.vectors[self.positions[word]]).argmax()], score)

    def _known_words(self, utterance: str) -> list[str]:
        found = filter(lexicon.is_content, dict.fromkeys(split(utterance, self.language)))
        return [
            word for word in found if word in self.positions or lexicon.zipf(word, self.language) >= lexicon.KNOWN_ZIPF
        ]

    def _cosines(self, embedded: NDArray[np.float32]) -> NDArray[np.float32]:
        import torch

        # In torch, because numpy's BLAS threads would go on spinning on the cores that generation needs next.
        return (torch.from_numpy(embedded) @ torch.from_numpy(self.vectors).T).numpy()

    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        with self._loading:
            if self._encoder is None:
                from hf_relatedness.models.sentence_encoder import SentenceEncoder

                is_shared = self.encoder_name in DEFAULT_ENCODERS.values()  # with the classifier
                self._adopt((SentenceEncoder.loaded if is_shared else SentenceEncoder)(self.encoder_name))
        assert self._encoder is not None
        return _centred(self._encoder.embed(texts), self.centre)

    def _adopt(self, encoder: "SentenceEncoder") -> None:
        """Vectors are only comparable with those of the weights that made them, so embed some words again."""
        again = encoder.embed(self.words[:4])
        if again.shape[1:] != self.centre.shape or not np.allclose(
            _centred(again, self.centre), self.vectors[:4], atol=0.01
        ):
            raise InputError(f"the encoder {self.encoder_name} has changed since the index was built; build it again")
        self._encoder = encoder

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for position, word in enumerate(self.words):
            groups.setdefault(_stem(word), []).append(position)
        return groups

    @contextmanager
    def as_files(self) -> Iterator[transfer.Files]:
        if is_local(self.encoder_name):
            raise InputError("the index's encoder is a local folder; push that first, and build the index by its name")
        with super().as_files() as files:
            yield files

    def to_stored(self) -> folder.StoredIndex:
        arrays: dict[str, NDArray[Any]] = {"vectors": self.vectors.astype(np.float16), "centre": self.centre}
        return folder.StoredIndex(
            self.kind, self.language, {"encoder": self.encoder_name}, {"words": self.words}, arrays
        )

    @classmethod
    def from_stored(cls, stored: folder.StoredIndex) -> Self:
        words = stored.texts["words"]
        centre = stored.array("centre", np.float32, (None,))
        vectors = stored.array("vectors", np.float16, (len(words), len(centre)))
        return cls(words, vectors, centre, str(stored.settings["encoder"]), stored.language)


def _centred(vectors: NDArray[np.float32], centre: NDArray[np.float32]) -> NDArray[np.float32]:
    """Without the direction that all words share, cosines tell topics apart."""
    vectors = vectors - centre
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _stem(word: str) -> str:
    return word.removesuffix("s")[:_STEM_LETTERS]
