"""The metrics as modules of the `evaluate` library. They are classes, so nothing is fetched from the Hub."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import datasets
import evaluate

from hf_relatedness.base.errors import InputError, require_texts
from hf_relatedness.metrics.report import signed
from hf_relatedness.metrics.scorer import Scorer

_SCORER_OPTIONS = set(inspect.signature(Scorer).parameters) - {"metrics", "words_only"}


class _Module(evaluate.Metric):  # type: ignore[misc]
    """Keywords are those of `Scorer`, such as `language` and `index`, and those of any `evaluate` module."""

    names: ClassVar[tuple[str, ...]]
    inputs: ClassVar[tuple[str, ...]] = ()  # besides `predictions`

    def __init__(self, **options: Any) -> None:
        self._scorer = Scorer(self.names, **{name: options.pop(name) for name in _SCORER_OPTIONS & set(options)})
        if unknown := set(options) - set(inspect.signature(evaluate.Metric.__init__).parameters):
            raise InputError(f"{type(self).__name__} has no option {min(unknown)!r}")
        super().__init__(**{"keep_in_memory": options.get("num_process", 1) == 1} | options)

    def add_batch(self, **columns: Any) -> None:
        """Add lists of texts. A reference may also be a list of one text, as other BLEU modules want it."""
        for name in ("predictions", *self.inputs):
            texts = columns.get(name)
            if texts is not None and not isinstance(texts, str):
                texts = [_alone(text) for text in texts] if name == "references" else list(texts)
            require_texts(name, [None] if texts is None else texts)
            columns[name] = texts
        super().add_batch(**columns)

    def _info(self) -> evaluate.MetricInfo:
        inputs = ("predictions", *self.inputs)
        return evaluate.MetricInfo(
            description=self.__doc__,
            citation="",
            inputs_description=f"Takes lists of texts: {', '.join(inputs)}. Gives {', '.join(self.names)}, signatures.",
            features=datasets.Features({name: datasets.Value("string") for name in inputs}),
        )

    def _compute(
        self,
        predictions: Sequence[str],
        references: Sequence[str] | None = None,
        utterances: Sequence[str] | None = None,
    ) -> dict[str, Any]:
        systems, left_out = self._scorer.statistics({"predictions": predictions}, utterances, references, self.names)
        for name, reason in left_out.items():
            raise InputError(f"cannot compute {name}: {reason}")
        statistics = systems["predictions"]
        for statistic in statistics.values():
            if statistic.caveat:
                warnings.warn(statistic.caveat, stacklevel=3)
        signatures = {name: signed(name, statistic) for name, statistic in statistics.items()}
        return {name: statistic.value for name, statistic in statistics.items()} | {"signatures": signatures}


def _alone(reference: Any) -> Any:
    if isinstance(reference, list | tuple) and len(reference) != 1:
        raise InputError(f"a reply takes one reference, not {len(reference)}")
    return reference[0] if isinstance(reference, list | tuple) else reference


class Length(_Module):
    """Words a reply."""

    names = ("length",)


class Distinct(_Module):
    """DIST-1 and DIST-2: the percentage of distinct n-grams, over the whole set of replies."""

    names = ("dist-1", "dist-2")


class Bleu(_Module):
    """Corpus BLEU-1 and BLEU-2."""

    names, inputs = ("bleu-1", "bleu-2"), ("references",)


class RougeL(_Module):
    """The mean F1 of the longest common subsequence, in percent."""

    names, inputs = ("rouge-l",), ("references",)


class Nist(_Module):
    """NIST, up to 5-grams."""

    names, inputs = ("nist",), ("references",)


class Meteor(_Module):
    """NLTK's METEOR, in percent. The signature says whether it had synonyms."""

    names, inputs = ("meteor",), ("references",)


class SentencePMI(_Module):
    """Eq. 13 of Aso et al., in bits, from the corpus of `index`. Parroting earns it, so read it beside `Echo`."""

    names, inputs = ("pmi",), ("utterances",)


class RelatedEntities(_Module):
    """ENT: the words of a reply within two hops of its utterance, in the graph of `index`."""

    names, inputs = ("ent",), ("utterances",)


class Quality(_Module):
    """The percentage of replies that the rater expects a reader to call good. English only."""

    names, inputs = ("quality",), ("utterances",)


class OnTopicRate(_Module):
    """The percentage of replies that point to their utterance without the words that they share with it."""

    names, inputs = ("on-topic",), ("utterances",)


class Echo(_Module):
    """The percentage of content words that are taken from the utterance."""

    names, inputs = ("echo",), ("utterances",)


class Repeats(_Module):
    """The percentage of replies that say a content word twice."""

    names = ("repeats",)


class InStyleRate(_Module):
    """The percentage of replies that a classifier takes for the speaker's. Give `style_lines` and `other_lines`."""

    names = ("in-style",)


class RelevantRate(_Module):
    """The percentage of whole replies that point to their utterance. Parroting earns it, so read it beside `Echo`."""

    names, inputs = ("relevant",), ("utterances",)


class StockReplies(_Module):
    """The percentages of distinct replies, of those with the commonest opening, and of copies of `style_lines`."""

    names = ("distinct-replies", "opening", "copied")


class Surprisal(_Module):
    """Nats a token under a model that did not write the replies."""

    names = ("surprisal",)
