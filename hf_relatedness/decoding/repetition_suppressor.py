"""Damp a word by how often the reply already holds it (after Nakamura et al. 2018)."""

from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.processor import SURE, ReplyProcessor, top_probability, without_bans
from hf_relatedness.decoding.step import Step
from hf_relatedness.errors import require_at_least
from hf_relatedness.forms import Form

DEFAULT_STRENGTHS = {"default": 2.0, "paper": 1.0}

_LONGEST_RUN = 4  # tokens that may together spell what is also a single token: "L" "apt" "op"


class RepetitionSuppressor(ReplyProcessor):
    """Counts in the reply only, never in the prompt.

    The paper's form divides each token's logit by `(1 + count) ** strength`, which raises it where it is negative.
    The default form divides the probability instead, and only that of content words, counted in any letter case.
    It lets the first repeat of a word pass where the model is sure of it, as of the second half of a name.

    Args:
        strength: the exponent; by default 2, or 1 in the paper's form.
        model, prompt_length: as for `EntityEnhancer`.
    """

    def __init__(
        self,
        tokenizer: Any,
        strength: float | None = None,
        *,
        form: Form = "default",
        model: Any = None,
        prompt_length: int | None = None,
    ) -> None:
        super().__init__(tokenizer, form, model, prompt_length)
        self.strength = DEFAULT_STRENGTHS[form] if strength is None else strength
        require_at_least("strength", self.strength, 0)

    def _change(self, step: Step, logits: Tensor) -> Tensor:
        tokens, (rows, width) = step.tokens, logits.shape
        said = step.reply if self.form == "paper" else _content_words(step)  # [rows, any]
        wide = logits.new_zeros(rows, max(width, tokens.blank + 1))
        counts = wide.scatter_add_(1, said, (said != tokens.blank).float()).gather(1, said)
        if self.form == "paper":
            change = without_bans(logits.gather(1, said.clamp(max=width - 1))) * ((1 + counts) ** -self.strength - 1)
        else:
            counts = (counts - (top_probability(logits) >= SURE).float()).clamp(min=0)
            change = -self.strength * counts.log1p()
        return wide.scatter_(1, said, change)[:, :width]


def _content_words(step: Step) -> Tensor:
    """[rows, any]: for each content word of the reply, the tokens that would say it again next; padded with blank."""
    tokens = step.tokens
    again = tokens.tokens_of(tokens.runs(step.reply, _LONGEST_RUN)).flatten(1)
    inside_word = tokens.leaves_open[step.reply[:, -1:]]
    return torch.where(tokens.is_content[again] & ~(tokens.glues[again] & inside_word), again, tokens.blank)
