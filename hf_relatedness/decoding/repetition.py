"""Damp a word by how often the reply already holds it (after Nakamura et al. 2018)."""

import math
from typing import NamedTuple

import numpy as np

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import SURE, Scores
from hf_relatedness.tokens.vocabulary import Vocabulary

DEFAULT_STRENGTHS = {"default": 8.0, "paper": 1.0}

_LONGEST_RUN = 4  # tokens that may together spell what is also a single token: "L" "apt" "op"


class _Counts(NamedTuple):
    content: dict[bytes, int]  # how often each content word has been said
    idle: dict[bytes, int]  # and each other word, since the last content word
    stutters: int  # repeats in a row of the last token


class Repetition(Rule):
    """The paper's form divides each token's logit by `(1 + count) ** strength`, which raises it where it is negative.

    The default form divides the probability instead, and only that of content words, counted in any letter case.
    It lets the first repeat of a word pass where the model is sure of it, as of the second half of a name.
    Other words count from their second repeat with no content word between, as in "no, no, no", and marks only where
    they come several times running.
    """

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        self._strength, self._vocabulary = plan.repetition, vocabulary

    def note(self, before: _Counts | None, draft: Draft) -> _Counts:
        if before is None:
            return _Counts({}, {}, 0)
        vocabulary, (content, idle, stutters) = self._vocabulary, before
        for run in draft.runs[: _LONGEST_RUN if vocabulary.has_pieces else 1]:
            if run and run in vocabulary.variants and vocabulary[vocabulary.variants[run][0]].is_content:
                content = content | {run: content.get(run, 0) + 1}
        if draft.last.is_content:
            idle = {}
        elif (word := draft.runs[0]) and word in vocabulary.variants and not draft.last.text.strip().isdigit():
            idle = idle | {word: idle.get(word, 0) + 1}
        return _Counts(content, idle, stutters + 1 if draft.tokens[-2:-1] == draft.tokens[-1:] else 0)

    def steer(self, scores: Scores, draft: Draft, note: _Counts) -> None:
        vocabulary, last = self._vocabulary, draft.last
        if draft.plan.form == "paper":
            total, ids = scores.total, np.array(draft.tokens, np.intp)
            tokens, counts = np.unique(ids[ids < len(vocabulary.tokens)], return_counts=True)
            scores.add(tokens, scores.logits_at(tokens) * ((1 + counts.astype(np.float32)) ** -self._strength - 1))
            scores.keep_total(total)
            return

        repeats = [(vocabulary.variants[word], count) for word, count in note.content.items()]
        repeats += [(vocabulary.variants[word], count - 1) for word, count in note.idle.items() if count > 1]
        is_word = last.bare in vocabulary.variants and not (last.joins_word and last.leaves_open)
        stutters = 0 if is_word or last.is_protected else note.stutters  # of a mark or a piece: "、、、", "Nooooo"
        passed = bool(repeats or stutters) and scores.confidence >= SURE
        for variants, count in repeats:
            for token in variants if count > passed else ():
                if not (last.leaves_open and vocabulary.tokens[token].joins_word):
                    scores.penalise(token, self._strength * math.log1p(count - passed))
        if stutters:
            scores.penalise(draft.tokens[-1], self._strength * math.log1p(stutters - passed))
