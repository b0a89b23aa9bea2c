"""Make a reply of a few words less apt to end there."""

from collections.abc import Sequence
from typing import Any

import torch

from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import Step

_PENALTY = 3.0  # nats: a model that is 96% sure of the end still ends
_LONG_ENOUGH = 16  # tokens


class ShortReplyGuard(ReplyProcessor):
    """Without its boilerplate, echo and repeats, a reply comes out shorter than the model's own; this offsets that."""

    def __init__(self, tokenizer: Any, endings: Sequence[int], strength: float = 1.0) -> None:
        super().__init__(tokenizer, "default", None, None)
        self.strength = strength
        self._endings = torch.tensor([list(endings)], dtype=torch.long)

    def _steer(self, step: Step, scores: Scores) -> None:
        self._endings = self._endings.to(step.reply.device)
        written = step.reply != step.tokens.blank
        # A model with nothing more to say fills the room with marks: "Bread!!.!!."
        is_spent = (step.tokens.ends_sentence[step.reply] & written)[:, -2:].sum(1, keepdim=True) == 2
        is_short = (written.sum(1, keepdim=True) < _LONG_ENOUGH) & ~is_spent
        penalty = self.strength * _PENALTY * (is_short & ~step.exempt[:, None]).float()
        endings = self._endings.expand(len(penalty), -1)
        scores.add(endings, -penalty.expand_as(endings))
