"""Which metrics are computed, with which models, on which rows."""

import os
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, cast

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of, require_texts
from hf_relatedness.base.names import Name, shown
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.encoder import EncoderIndex
from hf_relatedness.metrics import judges
from hf_relatedness.metrics.bleu import bleu
from hf_relatedness.metrics.distinct import distinct
from hf_relatedness.metrics.echo import echo
from hf_relatedness.metrics.entities import entities
from hf_relatedness.metrics.in_style import InStyle
from hf_relatedness.metrics.length import length
from hf_relatedness.metrics.names import GUARDS, METRICS, NEED_MODELS, NEED_REFERENCES, RELEVANCE, STYLE
from hf_relatedness.metrics.nist import nist
from hf_relatedness.metrics.pmi import pmi
from hf_relatedness.metrics.repeats import repeats
from hf_relatedness.metrics.report import Report
from hf_relatedness.metrics.rouge import rouge_l
from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic, Unavailable
from hf_relatedness.metrics.stock_replies import commonest_opening, copied, distinct_replies
from hf_relatedness.text import lexicon
from hf_relatedness.text.words import SPLITTINGS

if TYPE_CHECKING:
    import torch

Measure = Callable[[Sample], Statistic]


class Scorer:
    """Scores the replies of one or more systems. Models are loaded when first needed, and kept.

    Args:
        metrics: their names, or all; those of style are then only given with `style_lines`. A measure of
            relevance brings its guards with it.
        index: PMI needs one built from a corpus, and ENT one built with a graph.
        language: "en" or "ja"; by default, detected.
        model: the one that wrote the replies, so that it does not judge them; by default the default model.
        judge, encoder: the models for surprisal and the on-topic rate, in place of the usual ones.
        pool: further utterances for the on-topic rate to tell a reply's own from, up to 1,000 in all.
        style_lines: what the speaker said, for the style classifier and the share of copies.
        other_lines: what is not in that style, such as the base model's replies to other utterances. The
            classifier also takes the utterances, references and pool as such.
        words_only: leave out the metrics that run a model.
        model_rows: those read at most this many replies, drawn at random and the same for every system.
        synonyms: whether METEOR uses WordNet where it is installed.
        device, dtype: where the models run, and the judge's precision.
    """

    def __init__(
        self,
        metrics: Iterable[str] | None = None,
        *,
        index: RelatednessIndex | Name | None = None,
        language: str | None = None,
        model: Name | None = None,
        judge: Name | None = None,
        encoder: Name | None = None,
        pool: Sequence[str] = (),
        style_lines: Sequence[str] = (),
        other_lines: Sequence[str] = (),
        words_only: bool = False,
        model_rows: int = 2_000,
        synonyms: bool = True,
        device: "str | torch.device | None" = None,
        dtype: str = "float32",
    ) -> None:
        usual = METRICS.keys() - (set() if style_lines else STYLE)
        wanted = set(usual if metrics is None else [metrics] if isinstance(metrics, str) else metrics)
        for name in wanted or [""]:
            require_one_of("a metric", name, METRICS)
        if language is not None:
            require_one_of("language", language, SPLITTINGS)
        require_at_least("model_rows", model_rows, 1)
        for name, texts in {"pool": pool, "style_lines": style_lines, "other_lines": other_lines}.items():
            require_texts(name, texts)
        self.metrics = [name for name in METRICS if name in wanted or (name in GUARDS and wanted & RELEVANCE)]
        self.index = RelatednessIndex.from_pretrained(index) if isinstance(index, str | os.PathLike) else index
        self._language = language
        self._model, self._judge, self._encoder = (os.fspath(n) if n else None for n in (model, judge, encoder))
        self._pool = pool
        self._style_lines, self._other_lines = style_lines, other_lines
        self._words_only = words_only
        self._model_rows = model_rows
        self._synonyms = synonyms
        self._device, self._dtype = device, dtype
        self._with_model = cache(self._model_measure)
        self._classifier = lru_cache(1)(partial(InStyle, style_lines))

    def compare(
        self,
        systems: Mapping[str, Sequence[str]],
        utterances: Sequence[str] | None = None,
        references: Sequence[str] | None = None,
        *,
        seed: int = 0,
    ) -> Report:
        """Each system's scores, and their differences from the first system's. `seed` is the bootstrap's.

        A metric that lacks what it needs is left out, and the report says why.
        """
        return Report.of(*self.statistics(systems, utterances, references), seed)

    def statistics(
        self,
        systems: Mapping[str, Sequence[str]],
        utterances: Sequence[str] | None,
        references: Sequence[str] | None,
        names: Sequence[str] | None = None,
    ) -> tuple[dict[str, dict[str, Statistic]], dict[str, str]]:
        """By system and metric, the statistics that can be had; and the reason for each metric that cannot."""
        statistics: dict[str, dict[str, Statistic]] = {system: {} for system in systems}
        left_out: dict[str, str] = {}
        for system, sample in self._samples(systems, utterances, references):
            subset = cache(sample.subset)
            for name in [name for name in names or self.metrics if name not in left_out]:
                try:
                    rows = tuple(self._rows(name, sample))
                    measure = self._with_model(name, sample.language) if name in NEED_MODELS else self._by_words[name]
                    statistics[system][name] = measure(subset(rows)).spread(list(rows), len(sample))
                except Unavailable as reason:
                    left_out[name] = str(reason)
        return statistics, left_out

    @property
    def runs_models(self) -> bool:
        return not (self._words_only or NEED_MODELS.isdisjoint(self.metrics))

    def steers_with_own_encoder(self, language: str) -> bool:
        own = shown(self._encoder or judges.ENCODERS[language])
        return isinstance(self.index, EncoderIndex) and shown(self.index.encoder_name) == own

    def _samples(
        self, systems: Mapping[str, Sequence[str]], utterances: Sequence[str] | None, references: Sequence[str] | None
    ) -> Iterable[tuple[str, Sample]]:
        given = {"utterances": utterances, "references": references}
        columns = {f"the replies of {system}": replies for system, replies in systems.items()}
        columns |= {name: texts for name, texts in given.items() if texts is not None}
        for name, texts in columns.items():
            require_texts(name, texts)
        if not systems or not any(map(len, columns.values())):
            raise InputError("there are no replies to score")
        if len(set(map(len, columns.values()))) > 1:
            sizes = ", ".join(f"{len(texts):,} for {name}" for name, texts in columns.items())
            raise InputError(f"the rows do not line up: {sizes}")
        language = self._language or _language(list(columns.values())[::-1], self.index)
        return ((system, Sample(replies, utterances, references, language)) for system, replies in systems.items())

    def _rows(self, name: str, sample: Sample) -> Sequence[int]:
        rows = range(len(sample))
        if name in NEED_MODELS and len(rows) > self._model_rows:
            return sorted(random.Random(0).sample(rows, self._model_rows))
        return sample.referenced_rows if name in NEED_REFERENCES else rows

    @cached_property
    def _by_words(self) -> dict[str, Measure]:
        return {
            "length": length,
            "dist-1": partial(distinct, n=1),
            "dist-2": partial(distinct, n=2),
            "bleu-1": partial(bleu, n=1),
            "bleu-2": partial(bleu, n=2),
            "rouge-l": rouge_l,
            "nist": nist,
            "meteor": self._meteor,
            "pmi": partial(pmi, index=self.index),
            "ent": partial(entities, index=self.index),
            "echo": echo,
            "repeats": repeats,
            "in-style": self._in_style,
            "distinct-replies": distinct_replies,
            "opening": commonest_opening,
            "copied": lambda sample: copied(sample, self._speaker_lines()),
        }

    def _in_style(self, sample: Sample) -> Statistic:
        self._speaker_lines()
        return self._classifier((*self._other_lines, *self._pool, *sample.given_texts))(sample)

    def _speaker_lines(self) -> Sequence[str]:
        if not self._style_lines:
            raise Unavailable("there are no lines of the speaker")
        return self._style_lines

    def _meteor(self, sample: Sample) -> Statistic:
        from hf_relatedness.metrics.meteor import meteor  # NLTK takes a second to import

        return meteor(sample, self._synonyms)

    def _model_measure(self, name: str, language: str) -> Measure:
        if self._words_only:
            raise Unavailable("only metrics of words were asked for")
        if name == "quality":
            from hf_relatedness.metrics.quality import quality

            return quality
        if name == "relevant":  # it shares the encoder, and the utterances' vectors
            return partial(cast("OnTopic", self._with_model("on-topic", language)), whole=True)
        from hf_relatedness.metrics.on_topic import OnTopic
        from hf_relatedness.metrics.surprisal import Surprisal
        from hf_relatedness.models.loading import choose_device, load_generator
        from hf_relatedness.models.sentence_encoder import SentenceEncoder

        device = choose_device(self._device)
        if name == "surprisal":
            judge = self._judge or judges.judge_for(self._model, language)
            return Surprisal(shown(judge), _loader(partial(load_generator, judge, device, self._dtype), self._judge))
        encoder = self._encoder or judges.ENCODERS[language]
        if self.steers_with_own_encoder(language):
            raise Unavailable(f"the index steers with {shown(encoder)}, which may not also score; name another encoder")
        return OnTopic(shown(encoder), _loader(partial(SentenceEncoder, encoder, device), self._encoder), self._pool)


def _language(columns: list[Sequence[str]], index: RelatednessIndex | None) -> str:
    """People's texts come first: a bad system's replies may look like no language."""
    found = lexicon.corpus_language(chain.from_iterable(islice(texts, 200) for texts in columns))
    if index is not None and index.language != found:
        raise InputError(
            f"the texts seem to be in {found} and the index in {index.language}; if not, give the language"
        )
    return found


def _loader(load: Callable[[], Any], asked_for: str | None) -> Callable[[], Any]:
    """Offline, a usual model that is not in the cache costs one metric; a model that was asked for must load."""

    @cache
    def loaded() -> Any:
        try:
            return load()
        except InputError as error:
            if asked_for:
                raise
            raise Unavailable(str(error)) from error

    return loaded
