"""Keep a reply from handing its utterance back."""

import re
from typing import NamedTuple

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import SURE, Scores
from hf_relatedness.tokens.spelling import own_tokens
from hf_relatedness.tokens.vocabulary import Vocabulary

_LONGEST_RUN = 6  # copied tokens, after which the penalty grows no further
_MOST_TOKENS = 256
_OPENING_RUN = 3.5  # starting as the utterance starts is as bad as going on with a run of this length
_LOOSE_MARK = re.compile(r" (?=[.,!?;:])")
_QUOTES = ['"', "“"]


class _Copied(NamedTuple):
    words: int  # the utterance's own that have been said
    runs: dict[int, int]  # a place in the utterance -> how many tokens before it also end the reply


class Echo(Rule):
    """Damps the utterance's content words, the more once some have been said, and runs of its tokens by their length.

    It comes after the enhancer, which would otherwise answer with synonyms.
    """

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        self._own = set.union(*own_tokens(plan.message, vocabulary, plan.language))
        ids, *quotes = vocabulary.codec.encode([_LOOSE_MARK.sub("", plan.message.strip()), *_QUOTES])
        self._ids = ids[:_MOST_TOKENS]
        self._places: dict[bytes, list[int]] = {}  # a token's text -> the places after it
        for place, token in enumerate(self._ids[:-1], 1):
            self._places.setdefault(vocabulary[token].bare, []).append(place)
        # The utterance's first token in any case, or a quotation mark.
        self._openers = {token for own in quotes for token in own if vocabulary[token].text.strip() in _QUOTES}
        self._openers.update(vocabulary.variants.get(vocabulary[ids[0]].bare, ()) if ids else ())

    def note(self, before: _Copied | None, draft: Draft) -> _Copied:
        if before is None:
            return _Copied(0, {0: 1})  # both starts count as a token
        runs = {place: before.runs.get(place - 1, 0) + 1 for place in self._places.get(draft.last.bare, ())}
        return _Copied(before.words + (draft.starts_word and draft.tokens[-1] in self._own), runs)

    def steer(self, scores: Scores, draft: Draft, note: _Copied) -> None:
        if draft.is_protected(scores):
            return
        runs = dict.fromkeys(() if draft.tokens else self._openers, _OPENING_RUN)
        for place, run in note.runs.items():
            if run > 1:
                runs[self._ids[place]] = max(runs.get(self._ids[place], 0), min(run, _LONGEST_RUN))
        for_words = 1 + 2 * min(note.words, 2)
        penalties = [(token, for_words) for token in self._own] if scores.confidence < SURE else []
        for token, penalty in (*penalties, *((token, 2 * (length - 1)) for token, length in runs.items())):
            if not (draft.last.leaves_open and draft.vocabulary.tokens[token].joins_word):
                scores.penalise(token, draft.plan.echo * penalty)
