"""Make a reply of a few words less apt to end there."""

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.tokens.vocabulary import Vocabulary

_PENALTY = 3.0  # nats: a model that is 96% sure of the end still ends
_LONG_ENOUGH = 16  # tokens


class ShortReply(Rule):
    """Without its boilerplate, echo and repeats, a reply comes out shorter than the model's own; this offsets that."""

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        self._endings, self._penalty = plan.endings, plan.short_reply * _PENALTY

    def steer(self, scores: Scores, draft: Draft, note: None) -> None:
        tokens = draft.tokens
        # A model with nothing more to say fills the room with marks: "Bread!!.!!."
        is_spent = len(tokens) > 1 and draft.last.ends_sentence and draft.vocabulary[tokens[-2]].ends_sentence
        if len(tokens) < _LONG_ENOUGH and not is_spent:
            for token in self._endings:
                scores.penalise(token, self._penalty)
