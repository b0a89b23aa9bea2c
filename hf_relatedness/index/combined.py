"""Several indexes as one. A word gets the highest boost that any of them gives it, and their facts add up."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from hf_relatedness.base.errors import InputError
from hf_relatedness.hub import transfer
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.explanation import Explanation, Fact
from hf_relatedness.index.folder import StoredIndex


class CombinedIndex(RelatednessIndex):
    kind = "combined"

    def __init__(self, parts: Sequence[RelatednessIndex]) -> None:
        if len({part.language for part in parts}) != 1:
            raise InputError("only indexes of one language can be combined")
        words = list(dict.fromkeys(word for part in parts for word in part.words))
        super().__init__(words, parts[0].language, 1.0, max(part.most_boost for part in parts))
        self.parts, self.has_facts = list(parts), any(part.has_facts for part in parts)
        self.data = "; ".join(dict.fromkeys(part.data for part in parts if part.data)) or None
        self._columns = [np.array([self.positions[word] for word in part.words]) for part in parts]

    def __str__(self) -> str:
        return " with ".join(map(str, self.parts))

    def facts(self, messages: Sequence[str]) -> list[Fact]:
        return list(dict.fromkeys(fact for part in self.parts for fact in part.facts(messages)))

    def _scores(self, utterances: Sequence[str], foreign: Sequence[bool]) -> sparse.csr_array:
        found = []
        for part, columns in zip(self.parts, self._columns, strict=True):
            own = part._scores(utterances, foreign).tocoo()
            cells = part.boosts(own.data), (own.row, columns[own.col])
            found.append(sparse.csr_array(cells, shape=(len(utterances), len(self.words))))
        return reduce(sparse.csr_array.maximum, found)

    def _explain(self, utterance: str, word: str, score: float) -> Explanation:
        found = [(part, why) for part in self.parts if (why := part.explain(utterance, word))]
        return max(found, key=lambda pair: float(pair[0].boosts(np.array(pair[1].score))))[1]

    @contextmanager
    def as_files(self) -> Iterator[transfer.Files]:
        with ExitStack() as stack:
            for part in self.parts:  # each refuses what others could not load
                stack.enter_context(part.as_files())
            yield stack.enter_context(super().as_files())

    def to_stored(self) -> StoredIndex:
        parts = [part.to_stored() for part in self.parts]
        whole = StoredIndex(self.kind, self.language, {"parts": [[part.kind, part.settings] for part in parts]})
        for number, part in enumerate(parts):
            whole.texts.update({f"{number}.{name}": texts for name, texts in part.texts.items()})
            whole.arrays.update({f"{number}.{name}": array for name, array in part.arrays.items()})
        return whole

    @classmethod
    def from_stored(cls, stored: StoredIndex) -> Self:
        def of(number: int, named: dict[str, Any]) -> dict[str, Any]:
            return {name.partition(".")[2]: own for name, own in named.items() if name.startswith(f"{number}.")}

        return cls(
            [
                cls.restored(StoredIndex(kind, stored.language, settings, of(at, stored.texts), of(at, stored.arrays)))
                for at, (kind, settings) in enumerate(stored.settings["parts"])
            ]
        )
