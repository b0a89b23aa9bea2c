"""The index of word pairs: a corpus's PMI, a graph's hops, or both (Aso et al., eq. 7).

It keeps the counts and the graph, and scores a word when asked, so two-hop reach is never built whole.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of
from hf_relatedness.base.forms import Form, require_form
from hf_relatedness.data.dialogue import PairSource, as_dialogues, public_name
from hf_relatedness.data.triples import GraphSource, read_triples
from hf_relatedness.data.word_graph import WordGraph
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.counts import PairCounts
from hf_relatedness.index.explanation import Explanation, Fact
from hf_relatedness.index.folder import StoredIndex
from hf_relatedness.index.reach import Reach, closeness
from hf_relatedness.text import lexicon
from hf_relatedness.text.sentences import Sentences, numbering
from hf_relatedness.text.stems import in_dictionary_form
from hf_relatedness.text.words import SPLITTINGS, split

if TYPE_CHECKING:
    from hf_relatedness.index.facts import FactFinder

_FULL_BITS = {"default": 2.2, "paper": 3.0}
_MOST_BOOST = 1.75  # a corpus can show that a word is called for, where an encoder only shows that it is near
_LANGUAGE_SAMPLE = 200
_EVERYDAY_WORDS = 1_000


class PairIndex(RelatednessIndex):
    kind = "pairs"

    def __init__(self, counts: PairCounts | None, graph: WordGraph | None, form: Form, language: str) -> None:
        require_form(form)
        if counts is not None:
            super().__init__(counts.words, language, _FULL_BITS[form], _MOST_BOOST)
        elif graph is not None:
            super().__init__(graph.terms, language)
            # A graph with most everyday words, as ConceptNet has, holds nothing that a model does not know.
            everyday = lexicon.commonest_content_words(language, _EVERYDAY_WORDS)
            self.has_facts = 2 * sum(word in graph.positions for word in everyday) < len(everyday)
        else:
            raise InputError("an index of word pairs needs a corpus, a graph or both")
        self.counts, self.has_pmi = counts, counts is not None
        self.graph = graph
        self.form = form

    @classmethod
    def build(
        cls,
        corpus: PairSource | None,
        edges: GraphSource | None,
        form: Form,
        language: str | None,
        encoding: str | None = None,
        processes: int = 1,
    ) -> Self:
        require_form(form)
        require_at_least("num_proc", processes, 1)
        if language is not None:
            require_one_of("language", language, SPLITTINGS)
        if corpus is None and form == "paper":
            raise InputError("the paper's form needs a corpus, to count PMI in")
        counts = graph = None
        if corpus is not None:
            pairs = iter(as_dialogues(corpus, encoding))
            sample = list(islice(pairs, _LANGUAGE_SAMPLE))
            language = language or lexicon.corpus_language(chain.from_iterable(sample))
            counts = PairCounts.count(chain(sample, pairs), language, processes)
            if not counts.together.nnz:
                raise InputError("the corpus has no pair with words in both its utterance and its response")
        if edges is not None:
            triples = read_triples(edges, language or "en", encoding)
            first = list(islice(triples, _LANGUAGE_SAMPLE))
            # Bare terms tell their script, but not English from the names of products.
            is_japanese = lexicon.detect_language(" ".join(f"{head} {tail}" for head, _, tail in first)) == "ja"
            language = language or ("ja" if is_japanese else "en")
            graph = WordGraph.from_triples(chain(first, triples), language)
            if not graph.terms:
                raise InputError(f"the graph has no edges in language {language!r}")
            if counts is not None and graph.positions.keys().isdisjoint(counts.words):
                raise InputError("the graph has no word of the corpus; are they in the same language?")
        index = cls(counts, graph, form, language or "en")
        index.data = " and ".join(filter(None, map(public_name, (corpus, edges)))) or None
        return index

    @classmethod
    def merged(cls, shards: Sequence[RelatednessIndex]) -> Self:
        counted = [shard for shard in shards if isinstance(shard, PairIndex) and shard.counts]
        if not shards or len(counted) < len(shards):
            raise InputError("only indexes that were counted from a corpus can be merged")
        if len({(shard.language, shard.form) for shard in counted}) > 1:
            raise InputError("indexes of different languages or forms cannot be merged")
        graphs = [shard.graph for shard in counted if shard.graph]
        if not all(graph.equals(graphs[0]) for graph in graphs):
            raise InputError("these indexes have different graphs; give all the same one, or give it to one alone")
        counts = PairCounts.merged(shard.counts for shard in counted if shard.counts)
        index = cls(counts, next(iter(graphs), None), counted[0].form, counted[0].language)
        index.data = "; ".join(dict.fromkeys(shard.data for shard in counted if shard.data)) or None
        return index

    def __str__(self) -> str:
        sources = [f"{self.counts.pairs:,} pairs"] if self.counts else []
        sources += [f"{len(self.graph.edges):,} edges"] if self.graph else []
        return f"an index of {len(self.words):,} words ({self.language}) from {' and '.join(sources)}"

    def in_form(self, form: Form) -> RelatednessIndex:
        return self._with_raw_pmi if form == "paper" and self.has_pmi else super().in_form(form)

    @cached_property
    def _with_raw_pmi(self) -> "PairIndex":
        """The counts are the same in either form."""
        return self if self.form == "paper" else PairIndex(self.counts, self.graph, "paper", self.language)

    def score_replies(self, utterances: Sequence[str], replies: Sequence[str]) -> NDArray[np.float64]:
        if self.counts is None:
            return super().score_replies(utterances, replies)
        asked, said = (Sentences.split(texts, self.language, numbering()) for texts in (utterances, replies))
        return self.sentence_pmi(asked, said)

    def sentence_pmi(self, utterances: Sentences, replies: Sentences) -> NDArray[np.float64]:
        """Eq. 13: for each reply, the mean over its words of the highest raw PMI with any utterance word, or 0."""
        counts = self.counts
        assert counts is not None
        sources, targets = utterances.positions_in(self.positions), replies.positions_in(self.positions)
        return replies.means(replies.best_against(utterances, lambda x, y: counts.pmi_between(sources[x], targets[y])))

    def facts(self, messages: Sequence[str]) -> list[Fact]:
        return self._fact_finder.facts(messages) if self.has_facts else []

    @cached_property
    def _fact_finder(self) -> "FactFinder":
        from hf_relatedness.index.facts import FactFinder  # it needs torch

        assert self.graph is not None
        return FactFinder(self.graph, self.language)

    def _scores(self, utterances: Sequence[str], foreign: Sequence[bool]) -> sparse.csr_array:
        # A foreign utterance needs no special care here: only the words that the index knows have any effect.
        sources = [self._sources(utterance) for utterance in utterances]
        distinct, source = np.unique(np.concatenate(sources), return_inverse=True)
        related = self._relatedness(distinct)[source].tocoo()  # a row for each word of each utterance
        size = len(self.words)
        row_starts = np.arange(len(sources)).repeat([len(own) for own in sources]) * size
        cells, scores = row_starts[related.row] + related.col, related.data
        if self.form == "default":  # boosting the utterance's own words is parroting
            kept = self._is_topic[related.col] & ~np.isin(cells, row_starts + distinct[source])
            cells, scores = cells[kept], scores[kept]
        cells, cell = np.unique(cells, return_inverse=True)
        best = np.zeros(len(cells))
        np.maximum.at(best, cell, scores)
        return sparse.csr_array((best, np.divmod(cells, size)), shape=(len(sources), size))

    def _explain(self, utterance: str, word: str, score: float) -> Explanation:
        sources = self._sources(utterance)
        source = self.words[sources[self._relatedness(sources)[:, [self.positions[word]]].toarray().argmax()]]
        return Explanation(word, source, score, self.graph.path(source, word) if self.graph else ())

    def _sources(self, utterance: str) -> NDArray[np.intp]:
        """The X of eq. 6. A graph alone may have phrases; a corpus is counted in single words."""
        terms = split(utterance, self.language)
        if self.counts is None:
            terms = self.terms_in(f"{utterance} | {in_dictionary_form(utterance, self.language)}")
        sources = np.array([self.positions[term] for term in terms if term in self.positions], dtype=np.intp)
        return sources if self.form == "paper" else sources[self._is_topic[sources]]

    def _relatedness(self, sources: NDArray[np.intp]) -> sparse.csr_array:
        """[sources, words]: r(x, y)."""
        if self.counts is None:
            assert self.graph is not None
            return closeness(self.graph, sources)
        pmi = self._pmi[sources]
        return pmi if self._reach is None else pmi.multiply(self._reach.within_two_hops(sources)).tocsr()  # eq. 7

    @cached_property
    def _pmi(self) -> sparse.csr_array:
        assert self.counts is not None
        return self.counts.pmi(self.form)

    @cached_property
    def _reach(self) -> Reach | None:
        return Reach(self.graph, self.words) if self.graph else None

    @cached_property
    def _is_topic(self) -> NDArray[np.bool_]:
        return np.array([lexicon.can_be_topic(word) for word in self.words], dtype=bool)

    def to_stored(self) -> StoredIndex:
        stored = StoredIndex(self.kind, self.language, {"form": self.form})
        if (counts := self.counts) is not None:
            stored.settings["pairs"] = counts.pairs
            stored.texts["words"] = counts.words
            stored.arrays.update(
                in_utterances=counts.in_utterances,
                in_responses=counts.in_responses,
                together=counts.together.data.astype(np.int32),
                together_columns=counts.together.indices.astype(np.int32),
                together_row_starts=counts.together.indptr.astype(np.int64),
            )
        if (graph := self.graph) is not None:
            stored.texts.update(terms=graph.terms, relations=graph.relations)
            if self.has_facts:
                stored.texts["labels"] = graph.labels
            stored.arrays["edges"] = graph.edges
        return stored

    @classmethod
    def from_stored(cls, stored: StoredIndex) -> Self:
        counts = _stored_counts(stored) if "pairs" in stored.settings else None
        graph = _stored_graph(stored) if "edges" in stored.arrays else None
        return cls(counts, graph, stored.settings["form"], stored.language)


def _stored_counts(stored: StoredIndex) -> PairCounts:
    words = stored.texts["words"]
    size = len(words)
    together = sparse.csr_array(
        (
            stored.array("together", np.int32, (None,)),
            stored.array("together_columns", np.int32, (None,)),
            stored.array("together_row_starts", np.int64, (size + 1,)),
        ),
        shape=(size, size),
    )
    together.check_format(full_check=True)  # scipy's kernels trust their indices
    alone = [stored.array(name, np.int64, (size,)) for name in ("in_utterances", "in_responses")]
    return PairCounts(words, int(stored.settings["pairs"]), alone[0], alone[1], together)


def _stored_graph(stored: StoredIndex) -> WordGraph:
    terms, relations = stored.texts["terms"], stored.texts["relations"]
    edges = stored.array("edges", np.int32, (None, 3))
    if (edges < 0).any() or (edges >= [len(terms), len(relations), len(terms)]).any():
        raise ValueError("an edge points outside the graph")
    if len(labels := stored.texts.get("labels", terms)) != len(terms):
        raise ValueError("its labels do not fit its terms")
    return WordGraph(terms, relations, edges, labels)
