"""The question that every kind of index answers, and the ways to get an index."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.base.errors import InputError, LanguageWarning
from hf_relatedness.base.forms import Form
from hf_relatedness.base.names import Name
from hf_relatedness.hub import transfer
from hf_relatedness.hub.card import Card
from hf_relatedness.index import folder
from hf_relatedness.index.explanation import Explanation, Fact
from hf_relatedness.text import lexicon
from hf_relatedness.text.sentences import Sentences, numbering
from hf_relatedness.text.words import fold_term, phrases

if TYPE_CHECKING:
    import torch

    from hf_relatedness.data.dialogue import PairSource
    from hf_relatedness.data.triples import GraphSource

_LANGUAGE_NAMES = {"en": "English", "ja": "Japanese"}
_ADVICE = {
    "en": "build an English index with `hf-relatedness index --language en --output DIR`",
    "ja": "build a Japanese index with `hf-relatedness index --language ja --output DIR`",
    "other": "only English and Japanese indexes can be built",
}
_KINDS: dict[str, Any] = {}  # the subclasses, by the name under which they are stored
_SNIPPET = """
from hf_relatedness import RelatednessIndex

index = RelatednessIndex.from_pretrained(REPO)  # for EntityEnhancer or Responder; or give its name to --index
print(index.related(index.words[0]))
"""


class RelatednessIndex(ABC):
    """Given these utterances, which words, how strongly?

    An index holds words, not token ids, so one index serves every model. It can be shared between threads.
    """

    kind: ClassVar[str]
    has_pmi = False  # whether it was counted from a corpus
    has_facts = False  # whether it holds a graph of someone's own things

    def __init_subclass__(cls) -> None:
        _KINDS.setdefault(cls.kind, cls)

    def __init__(self, words: list[str], language: str, full_score: float = 1.0, most_boost: float = 1.0) -> None:
        self.words = words
        self.language = language
        self.full_score = full_score  # the score for which the default enhancer adds alpha nats
        self.most_boost = most_boost  # times alpha: the most that it adds for a higher one
        self.data: str | None = None  # the names of what it was built from, for its card
        self._warned_about: set[str] = set()

    @staticmethod
    def from_corpus(
        pairs: "PairSource | None",
        graph: "GraphSource | None" = None,
        *,
        form: Form = "default",
        language: str | None = None,
        encoding: str | None = None,
        num_proc: int = 1,
    ) -> "RelatednessIndex":
        """Words that go together in dialogue and, given a graph, lie within two hops (Aso et al., eq. 7 and 8).

        `pairs` is a `Dialogues` or any source that it takes. `graph` is a networkx graph, a triple file or the
        ConceptNet dump. Either may be None. `encoding` is that of files. `num_proc` processes share the counting.
        `form="paper"` is raw PMI; the default discounts rare pairs. The language is detected unless given.
        """
        return cast(RelatednessIndex, _KINDS["pairs"].build(pairs, graph, form, language, encoding, num_proc))

    @staticmethod
    def merge(shards: Sequence["RelatednessIndex"]) -> "RelatednessIndex":
        """The index of all the pairs that these were counted from, with the graph that any of them has."""
        return cast(RelatednessIndex, _KINDS["pairs"].merged(shards))

    @staticmethod
    def combine(indexes: Sequence["RelatednessIndex"]) -> "RelatednessIndex":
        """One index with the related words and the facts of all, which may be of any kinds."""
        return indexes[0] if len(indexes) == 1 else cast(RelatednessIndex, _KINDS["combined"](indexes))

    @staticmethod
    def from_graph(graph: "GraphSource", *, language: str | None = None) -> "RelatednessIndex":
        """Terms within two hops in a graph, such as one of your own products, with no corpus."""
        return RelatednessIndex.from_corpus(None, graph, language=language)

    @staticmethod
    def from_encoder(
        encoder: Name | None = None,
        *,
        language: str = "en",
        words: Sequence[str] | None = None,
        device: "str | torch.device | None" = None,
    ) -> "RelatednessIndex":
        """Words that a sentence encoder puts near the utterance. With no arguments, this is the default index.

        `words` replaces the language's 24,000 commonest content words. Built on first use, then cached.
        """
        return cast(RelatednessIndex, _KINDS["encoder"].cached_or_built(encoder, language, words, device))

    @staticmethod
    def from_pretrained(name: Name, *, revision: str | None = None) -> "RelatednessIndex":
        """Load what `save_pretrained` wrote, from a folder or a Hub repository."""
        stored = folder.read(transfer.locate(name, "index folder", folder.FILES, revision))
        try:
            index = RelatednessIndex.restored(stored)
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"the index in {name} is damaged ({error}); build it again") from error
        index.data = stored.data
        return index

    @staticmethod
    def restored(stored: folder.StoredIndex) -> "RelatednessIndex":
        return cast(RelatednessIndex, _KINDS[stored.kind].from_stored(stored))

    def save_pretrained(self, directory: Name, *, overwrite: bool = False) -> None:
        folder.write(Path(directory), replace(self.to_stored(), data=self.data), overwrite)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Upload it with a card, and return its URL. `options` are those of `hf_relatedness.push_to_hub`."""
        with self.as_files() as files:
            return transfer.upload(repo_id, files, self._card(), **options)

    @contextmanager
    def as_files(self) -> Iterator[transfer.Files]:
        """As a repository holds it."""
        with TemporaryDirectory() as directory:
            self.save_pretrained(directory)
            yield transfer.files_in(Path(directory), folder.FILES)

    def _card(self) -> Card:
        return Card(
            "An index of related words, which steers any language model toward the subject of a message.",
            _SNIPPET,
            data=self.data,
            settings={"kind": self.kind, "words": len(self.words), **self.to_stored().settings},
            metadata={"language": self.language},
            tags=["relatedness-index"],
        )

    def in_form(self, form: Form) -> "RelatednessIndex":
        """The index that this form of the enhancer is to read. The default form reads any."""
        if form == "paper":
            raise InputError(
                f"the paper's form needs PMI from a corpus, not {self}; build it with `hf-relatedness index --corpus`"
            )
        return self

    def related(self, word: str, limit: int | None = 20) -> list[tuple[str, float]]:
        """(word, score) for the words most related to `word`, best first. It may also be a whole utterance."""
        row = self.scores([word])
        best = np.lexsort((row.indices, -row.data))[:limit]
        return [(self.words[row.indices[at]], float(row.data[at])) for at in best]

    def explain(self, utterance: str, word: str) -> Explanation | None:
        """Why `word` is boosted for `utterance`, or None if it is not."""
        return next(iter(self._explain_all(utterance, [fold_term(word, self.language)])), None)

    def explain_reply(self, utterance: str, reply: str) -> list[Explanation]:
        """An explanation for each word of `reply` that is related to `utterance`, in order of first use."""
        return self._explain_all(utterance, self.terms_in(reply))

    def facts(self, messages: Sequence[str]) -> list[Fact]:
        """The few edges that bear on the last of the user's messages. Only a graph of one's own things has any."""
        return []

    def scores(self, utterances: Sequence[str]) -> sparse.csr_array:
        """[utterances, words]: the `max r(x, word)` of eq. 6, with only positive scores stored."""
        if not utterances:
            return sparse.csr_array((0, len(self.words)))
        languages = [lexicon.detect_language(utterance) or self.language for utterance in utterances]
        for language in set(languages) - {self.language} - self._warned_about:
            self._warned_about.add(language)
            warnings.warn(
                f"the index is for {_LANGUAGE_NAMES[self.language]} but an utterance is in "
                f"{_LANGUAGE_NAMES.get(language, 'another language')}, so it has few or no related words; "
                f"{_ADVICE[language]}",
                LanguageWarning,
                stacklevel=2,
            )
        return self._scores(utterances, [language != self.language for language in languages])

    def boosts(self, scores: NDArray[Any]) -> NDArray[Any]:
        """Its scores as shares of the default enhancer's alpha."""
        return np.asarray((scores / self.full_score).clip(max=self.most_boost))

    def score_replies(self, utterances: Sequence[str], replies: Sequence[str]) -> NDArray[np.float64]:
        """For reranking: with a corpus, each reply's sentence PMI (eq. 13); else the mean score of its words."""
        rows = {utterance: row for row, utterance in enumerate(dict.fromkeys(utterances))}
        scores, sentences = self.scores(list(rows)), Sentences.split(replies, self.language, numbering())
        row = np.array([rows[utterance] for utterance in utterances], dtype=np.intp)[sentences.rows]
        column = sentences.positions_in(self.positions)[sentences.ids]
        return sentences.means(scores[row, column] * (column >= 0) if len(row) else np.zeros(0))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def terms_in(self, text: str) -> list[str]:
        return [phrase for phrase in dict.fromkeys(phrases(text, self.language)) if phrase in self.positions]

    def _explain_all(self, utterance: str, terms: list[str]) -> list[Explanation]:
        row = self.scores([utterance]).toarray()[0]
        scores = {term: float(row[self.positions[term]]) for term in terms if term in self.positions}
        return [self._explain(utterance, term, score) for term, score in scores.items() if score > 0]

    @abstractmethod
    def _scores(self, utterances: Sequence[str], foreign: Sequence[bool]) -> sparse.csr_array: ...

    @abstractmethod
    def _explain(self, utterance: str, word: str, score: float) -> Explanation: ...

    @abstractmethod
    def to_stored(self) -> folder.StoredIndex: ...

    @classmethod
    @abstractmethod
    def from_stored(cls, stored: folder.StoredIndex) -> Self:
        """Raises KeyError, TypeError or ValueError where the parts do not fit together."""
