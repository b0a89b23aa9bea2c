"""Damp a word by how often the reply already holds it (after Nakamura et al. 2018)."""

from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.processor import ReplyProcessor, renormalised_under_beams
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import SURE, Step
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
    Other words count from their second repeat with no content word between, as in "no, no, no", and marks only where
    they come several times running.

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
            content, counts = _said_again(step, runs.flatten(1))
            is_idle = table.is_content[step.reply].flip(1).cumsum(1).flip(1) == 0  # since the last content word
            others, idle = _said_again(step, torch.where(is_idle, runs[..., 0], table.key[-1]))
            idle = (idle - 1).clamp(min=0) * ~(table.is_content[others] | table.is_digits[others])
            tokens = torch.cat([content, others, step.reply[:, -1:]], dim=1)
            counts = torch.cat([counts * table.is_content[content], idle, _stutters(step)], dim=1)
        counts = counts.float() * ((tokens < min(table.blank, width)) & ~step.exempt[:, None])
        tokens = tokens.clamp(max=width - 1)

        if self.form == "paper":
            with renormalised_under_beams(scores):
                scores.add(tokens, scores.logits_at(tokens) * ((1.0 + counts) ** -self.strength - 1))
        else:
            counts = (counts - (scores.confidence >= SURE).float()).clamp(min=0)
            scores.add(tokens, -self.strength * counts.log1p(), scores.at(tokens))


def _said_again(step: Step, keys: Tensor) -> tuple[Tensor, Tensor]:
    """[rows, any]: each token that would say the text of one of `keys` again, and how often the keys hold that text."""
    table = step.tokens
    texts, counts = _tally(find(table.text_keys, keys))
    tokens = table.alike[texts]  # [rows, any, most alike]
    is_inside_word = table.glues[tokens] & table.leaves_open[step.reply[:, -1, None, None]]
    return tokens.flatten(1), (counts[..., None] * ~is_inside_word).flatten(1)


def _stutters(step: Step) -> Tensor:
    """[rows, 1]: the repeats in a row that end the reply, of a mark or of a word's piece: "、、、", "Nooooo"."""
    table, last = step.tokens, step.reply[:, -1:]
    repeats = (step.reply[:, :-1] == last).flip(1).cumprod(1).sum(1, keepdim=True)
    is_word = table.tokens_of(table.leading_key[last])[..., 0] != table.blank
    is_word &= ~(table.glues[last] & table.leaves_open[last])
    return repeats * ~(is_word | table.is_protected[last] | table.is_space[last])


def _tally(values: Tensor) -> tuple[Tensor, Tensor]:
    """[rows, any] sorted, and each value's count in its row at the first place where it stands, else zero."""
    values = values.sort().values
    places = torch.arange(values.shape[1], device=values.device)
    counts = torch.searchsorted(values, values, right=True) - places
    return values, counts * (torch.searchsorted(values, values) == places)
