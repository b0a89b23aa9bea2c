"""Which of a graph's terms a text names: in any inflection, by a part of a name, or with a slip of the keyboard."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from rapidfuzz import fuzz, process

from hf_relatedness.text import lexicon
from hf_relatedness.text.stems import stems

Weights = dict[str, float]  # stem -> how much the word tells

_COMMONEST, _RAREST = 7.5, 2.0  # Zipf frequencies: a word tells as much as it is rarer than the first
_NUMBER, _FUNCTION_WORD = 1.5, 0.5
_SHORTEST_SLIP, _SLIP_LIKENESS = 5, 85


def weights_of(text: str, language: str) -> Weights:
    return {stem: _weight(word, language) for word, stem in stems(text, language).items()}


def _weight(word: str, language: str) -> float:
    if word.isdigit():
        return _NUMBER
    if not lexicon.can_be_topic(word):
        return _FUNCTION_WORD
    return _COMMONEST - max(_RAREST, lexicon.zipf(word, language))


class Mentions:
    def __init__(self, terms: Sequence[str], language: str) -> None:
        self._language = language
        self.weights = [weights_of(term, language) for term in terms]
        self._terms: dict[str, list[int]] = defaultdict(list)  # by each stem that could name them
        for term, weights in enumerate(self.weights):
            for stem, weight in weights.items():
                if weight > _FUNCTION_WORD and not stem.isdigit():
                    self._terms[stem].append(term)
        self._stems = list(self._terms)

    def said_in(self, text: str) -> Weights:
        """A word that neither the language nor the graph knows is taken for the graph's nearest."""
        said = weights_of(text, self._language)
        for stem, weight in list(said.items()):
            is_unknown = stem not in self._terms and weight == _COMMONEST - _RAREST and len(stem) >= _SHORTEST_SLIP
            near = is_unknown and process.extractOne(stem, self._stems, scorer=fuzz.ratio, score_cutoff=_SLIP_LIKENESS)
            if near:
                said[near[0]] = weight
        return said

    def shares(self, said: Collection[str], implied: Collection[str] = ()) -> dict[int, float]:
        """For each term with a word that is `said`, the share of its weight that is said or `implied`."""
        found = {}
        for term in {term for stem in said for term in self._terms.get(stem, ())}:
            weights = self.weights[term]
            found[term] = sum(own for stem, own in weights.items() if stem in said or stem in implied)
            found[term] /= sum(weights.values())
        return found
