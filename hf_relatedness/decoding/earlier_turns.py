"""Keep a reply from opening, asking or saying again what the model's earlier turns did."""

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.tokens.sentence_ends import ends_sentence
from hf_relatedness.tokens.vocabulary import Vocabulary

_Words = tuple[bytes, ...]

# Nats, by the words of a sentence that are already as before. They start early: a late turn aside makes nonsense.
_PENALTIES = (1.0, 2.5, 8.0, 30.0)
_LONGEST_SENTENCE = 24  # tokens that are followed


class EarlierTurns(Rule):
    """Damps each token that goes on as an earlier sentence did, the more the longer the two have been alike."""

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        self._penalties: dict[_Words, dict[int, float]] = {}  # by the sentence so far
        for turn in vocabulary.codec.encode(list(plan.earlier_turns)):
            sentence: list[int] = []
            for token in turn:
                if len(sentence) < _LONGEST_SENTENCE and vocabulary[token].bare in vocabulary.variants:
                    words = sum(vocabulary[own].piece.startswith(b" ") for own in (*sentence, token)[1:])
                    following = self._penalties.setdefault(tuple(vocabulary[own].bare for own in sentence), {})
                    for variant in vocabulary.variants[vocabulary[token].bare]:
                        following[variant] = _PENALTIES[min(words, len(_PENALTIES) - 1)]
                sentence = [] if ends_sentence([*sentence, token], vocabulary) else [*sentence, token]

    def note(self, before: int | None, draft: Draft) -> int:
        """The place in the reply at which its last sentence starts."""
        start = before or 0
        return len(draft.tokens) if ends_sentence(draft.tokens[start:], draft.vocabulary) else start

    def steer(self, scores: Scores, draft: Draft, note: int) -> None:
        if draft.is_protected(scores):  # a number or a name must stay what it was
            return
        sentence = tuple(draft.vocabulary[token].bare for token in draft.tokens[note:])
        for token, penalty in self._penalties.get(sentence, {}).items():
            if not (draft.last.leaves_open and draft.vocabulary[token].joins_word):
                scores.penalise(token, penalty)
