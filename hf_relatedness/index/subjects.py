"""What a conversation is about, as scored words: the latest message leads, and earlier ones fade."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from hf_relatedness.base.errors import InputError, require_texts
from hf_relatedness.base.forms import Form
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.explanation import Explanation
from hf_relatedness.text import lexicon
from hf_relatedness.text.inflections import inflections
from hf_relatedness.text.offensive import is_offensive
from hf_relatedness.text.words import fold_term, phrases, split

_REMEMBERED = 8  # messages
_AFTER_A_NEW_SUBJECT = 0.2  # what is left of a message once another subject has come up
_AFTER_A_BACK_REFERENCE = 0.6  # or if that was said with "it" or "they"
_FAINTEST = 0.1
_TOPIC_WEIGHT = 0.7
_MOST_BANNED, _LONGEST_BANNED = 20_000, 100  # characters: of all the terms, and of one


@dataclass(frozen=True)
class Preferences:
    """A user's own say in what a reply holds.

    Args:
        topics: words or phrases to lean toward in every reply, along with their related words.
        never: words or phrases that no reply may hold, in any letter case or inflection.
        allow_offensive: whether slurs and obscenities may be boosted.
    """

    topics: Sequence[str] = ()
    never: Sequence[str] = ()
    allow_offensive: bool = False

    def __post_init__(self) -> None:
        for name in ("topics", "never"):
            require_texts(name, getattr(self, name))
            object.__setattr__(self, name, tuple(text for text in getattr(self, name) if text.strip()))
        if sum(map(len, self.never)) > _MOST_BANNED or any(len(term) > _LONGEST_BANNED for term in self.never):
            raise InputError(f"never takes up to {_LONGEST_BANNED} characters a term, and {_MOST_BANNED:,} in all")


class Subjects:
    def __init__(self, index: RelatednessIndex, form: Form, preferences: Preferences) -> None:
        self._index = index
        self._is_literal = form == "paper"
        self._preferences = preferences
        self._topics = list(dict.fromkeys(fold_term(topic, index.language) for topic in preferences.topics))
        self._never = {form for term in preferences.never for form in inflections(term)}

    def related(
        self, conversations: Sequence[Sequence[str]], negated: Sequence[Sequence[str]] = ()
    ) -> list[dict[str, float]]:
        """For each conversation, the words to boost and their scores. In the default form, 1 earns the whole boost.

        A conversation is the user's messages, oldest first. Relatives of the texts that it has `negated` get nothing.
        """
        index, sources = self._index, [self._sources(messages) for messages in conversations]
        texts = {text: row for row, text in enumerate(dict.fromkeys(text for own in sources for text in own))}
        related = index.scores(list(texts))
        whole = index.full_score if self._is_literal else 1.0
        if not self._is_literal:
            related.data = index.boosts(related.data)
        words = index.words + [topic for topic in self._topics if topic not in index.positions]
        related.resize(len(texts), len(words))

        topics = np.zeros(len(words))
        topics[[words.index(topic) for topic in self._topics]] = whole
        scores = sparse.csr_array(topics[None])[np.zeros(len(sources), dtype=np.intp)]
        for place in range(max(map(len, sources))):
            own = [list(weights.items())[min(place, len(weights) - 1)] for weights in sources]
            chosen = related[np.array([texts[text] for text, _ in own])]
            scores = scores.maximum(sparse.diags_array([weight for _, weight in own]) @ chosen)
        for row, scopes in enumerate(negated):
            cells = slice(*scores.indptr[row : row + 2])
            scores.data[cells] *= ~np.isin(scores.indices[cells], self._relatives(scopes))
        used = np.unique(scores.indices)
        scores.data[np.isin(scores.indices, [word for word in used.tolist() if self._is_barred(words[word])])] = 0
        scores.eliminate_zeros()
        scored = [
            (words[word], score) for word, score in zip(scores.indices.tolist(), scores.data.tolist(), strict=True)
        ]
        return [dict(scored[start:end]) for start, end in pairwise(scores.indptr.tolist())]

    def explain(self, messages: Sequence[str], reply: str, related: Container[str]) -> list[Explanation]:
        """The words of `reply` that are `related`, each by the message or topic that gives it the highest score."""
        said = list(dict.fromkeys(phrases(reply, self._index.language)))
        found = [Explanation(topic, topic, self._index.full_score) for topic in self._topics if topic in said]
        for text, weight in self._sources(messages).items():
            found += [replace(why, score=why.score * weight) for why in self._index.explain_reply(text, reply)]
        best = {why.word: why for why in sorted(found, key=lambda why: why.score)}
        return [best[word] for word in said if word in best and word in related]

    def _relatives(self, texts: Sequence[str]) -> list[int]:
        """With the texts' own words, which another message may be related to."""
        index = self._index
        own = [index.positions[term] for text in texts for term in index.terms_in(text)]
        return [*own, *index.scores(texts).indices.tolist()]

    def _sources(self, messages: Sequence[str]) -> dict[str, float]:
        """The texts whose related words are boosted, with their weights. The paper knows only the latest."""
        messages, language = messages[-_REMEMBERED:], self._index.language
        weights: dict[str, float] = {}
        weight = 1.0
        for message in () if self._is_literal or len(messages) == 1 else reversed(messages):
            if weight >= _FAINTEST and _has_subject(message, language):
                weights.setdefault(message, weight)
                weight *= _AFTER_A_BACK_REFERENCE if _refers_back(message, language) else _AFTER_A_NEW_SUBJECT
        return dict.fromkeys(self._preferences.topics, _TOPIC_WEIGHT) | (weights or {messages[-1]: 1.0})

    def _is_barred(self, word: str) -> bool:
        if self._never and not self._never.isdisjoint(phrases(word, self._index.language)):
            return True
        return not (self._is_literal or self._preferences.allow_offensive) and is_offensive(word)


def _has_subject(message: str, language: str) -> bool:
    """False for "Tell me more" and "Sounds interesting!", which lean on what was said before."""
    return any(lexicon.is_content(word) and not lexicon.is_small_talk(word) for word in split(message, language))


def _refers_back(message: str, language: str) -> bool:
    return any(map(lexicon.is_back_reference, split(message, language)))
