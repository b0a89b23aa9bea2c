"""Damp a word by how often the reply already holds it (after Nakamura et al. 2018)."""

from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.processor import ReplyProcessor, renormalised_under_beams
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import Step
from hf_relatedness.errors import require_at_least
from hf_relatedness.forms import Form
from hf_relatedness.index.text_keys import find

DEFAULT_STRENGTHS = {"default": 8.0, "paper": 1.0}

_LONGEST_RUN = 4  # tokens that may together spell what is also a single token: "L" "apt" "op"


class RepetitionSuppressor(ReplyProcessor):
    """Counts in the reply only, never in the prompt.

    The paper's form divides each token's logit by `(1 + count) ** strength`, which raises it where it is negative.
    The default form divides the probability instead, and only that of content words, counted in any letter case.
    It lets the first repeat of a word pass where the model is sure of it, as of the second half of a name.
    Function words and marks count only where they come several times running.

    Args:
        strength: the exponent; by default 8, or 1 in the paper's form.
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

    def _steer(self, step: Step, scores: Scores) -> None:
        table, width = step.tokens, scores.values.shape[1]
        if self.form == "paper":
            tokens, counts = _tally(step.reply)
        else:
            runs = table.runs(step.reply, _LONGEST_RUN if self._vocabulary.has_pieces else 1)
            texts, counts = _tally(find(table.text_keys, runs).flatten(1))
            tokens = table.alike[texts]  # [rows, any, most alike]: each way to say the text again
            inside_word = table.leaves_open[step.reply[:, -1, None, None]]
            counts = counts[..., None] * (table.is_content[tokens] & ~(table.glues[tokens] & inside_word))
            tokens = torch.cat([tokens.flatten(1), step.reply[:, -1:]], dim=1)
            counts = torch.cat([counts.flatten(1), _stutters(step)], dim=1)
        counts = counts.float() * ((tokens < min(table.blank, width)) & ~step.exempt[:, None])
        tokens = tokens.clamp(max=width - 1)

        if self.form == "paper":
            with renormalised_under_beams(scores):
                scores.add(tokens, scores.logits_at(tokens) * ((1.0 + counts) ** -self.strength - 1))
        else:
            counts = (counts - (scores.confidence >= step.sure).float()).clamp(min=0)
            scores.add(tokens, -self.strength * counts.log1p(), scores.at(tokens))


def _stutters(step: Step) -> Tensor:
    """[rows, 1]: the repeats in a row that end the reply, as in "、、、", unless they are content, digits or spaces."""
    table, last = step.tokens, step.reply[:, -1:]
    repeats = (step.reply[:, :-1] == last).flip(1).cumprod(1).sum(1, keepdim=True)
    return repeats * ~(table.is_content[last] | table.is_protected[last] | table.is_space[last])


def _tally(values: Tensor) -> tuple[Tensor, Tensor]:
    """[rows, any] sorted, and each value's count in its row at the first place where it stands, else zero."""
    values = values.sort().values
    places = torch.arange(values.shape[1], device=values.device)
    counts = torch.searchsorted(values, values, right=True) - places
    return values, counts * (torch.searchsorted(values, values) == places)
