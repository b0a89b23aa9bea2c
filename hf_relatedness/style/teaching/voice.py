"""What sets a speaker's lines apart from plain replies."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hf_relatedness.metrics.in_style import style_classifier
from hf_relatedness.text import lexicon, words
from hf_relatedness.text.sentence_splitting import sentences

_LENGTHS = {"en": (40, 130), "ja": (12, 50)}  # characters of a sample
_TYPICAL, _RAREST_ZIPF = 6, 3.0  # times as frequent as in the language at large; rarer words count as this
_MOST_TYPICAL, _WORTH_OF_A_WORD = 16, 0.6
_FEWEST_USES, _LEAST_SHARE = 3, 0.02  # of the samples


def samples_of(lines: Sequence[str], language: str) -> list[str]:
    """Distinct stretches of whole sentences, about as long as a reply. Cut ones would teach a teacher to break off."""
    found, longest = [], _LENGTHS[language][1]
    for line in lines:
        found.append("")
        for sentence in sentences(line):
            if len(found[-1]) + len(sentence) > longest:
                found.append("")
            found[-1] += " " * bool(found[-1] and language != "ja") + sentence
    found = list(filter(None, dict.fromkeys(found)))
    return [sample for sample in found if len(sample) <= longest] or [sample[:longest] for sample in found]


class Voice:
    def __init__(self, samples: Sequence[str], plain: Sequence[str], language: str) -> None:
        self._samples, self._language = samples, language
        self._classifier = style_classifier(samples, plain)

    def scores(self, texts: Sequence[str]) -> list[float]:
        """The log-odds that each is the speaker's, and a little for each typical word."""
        typical = set(self.typical_words)
        counts = [len(typical.intersection(words.split(text, self._language))) for text in texts]
        return list(self._classifier.decision_function(texts) + _WORTH_OF_A_WORD * np.array(counts)) if texts else []

    def clearest_first(self) -> list[str]:
        """The samples. One that is very short, or that opens as a clearer one does, comes after the others."""
        ranked = sorted(zip(self.scores(self._samples), self._samples, strict=True), reverse=True)
        openings: Counter[tuple[str, ...]] = Counter()
        places = {}
        for _, sample in ranked:
            is_short = len(sample) < _LENGTHS[self._language][0]
            opening = tuple(words.split(sample, self._language)[:2])
            places[sample] = is_short, openings[opening]
            openings[opening] += not is_short
        return sorted(places, key=places.__getitem__)

    @cached_property
    def typical_words(self) -> list[str]:
        """Those that the speaker uses on many subjects, and far more than others do; the most telling first."""
        split = [words.split(sample, self._language) for sample in self._samples]
        uses, total = Counter(word for own in split for word in sorted(set(own))), sum(map(len, split))
        ratios = {
            word: count / total / 10 ** (max(lexicon.zipf(word, self._language), _RAREST_ZIPF) - 9)
            for word, count in uses.items()
            if count >= max(_FEWEST_USES, _LEAST_SHARE * len(split))
        }
        typical = (word for word, ratio in ratios.items() if ratio >= _TYPICAL)
        return sorted(typical, key=lambda word: -uses[word] * math.log(ratios[word]))[:_MOST_TYPICAL]
