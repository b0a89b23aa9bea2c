"""Whether the model is declining, read from its own words as it writes them."""

from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import Step, for_each_row
from hf_relatedness.intent.refusal import OPENING_TOKENS, are_declining


def declining_rows(step: Step, scores: Scores, tokenizer: Any, language: str, groups: bool) -> Tensor:
    """[rows]: whether the reply and the model's choice of its next token may be the start of a refusal.

    Steering waits until they no longer can be, so it never turns one aside. With `groups`, the beams of one prompt
    wait together: a boost to the others would push the refusal out.
    """
    blank, rows = step.tokens.blank, len(step.reply)
    written = torch.cat([step.reply, scores.top.clamp(max=blank)], dim=1).masked_fill_(step.exempt[:, None], blank)
    first = (written == blank).byte().argsort(dim=1, stable=True)[:, :OPENING_TOKENS]
    openings = [[token for token in row if token != blank] for row in written.gather(1, first).tolist()]
    found = torch.tensor(are_declining(openings, tokenizer, language), device=step.reply.device)
    return for_each_row(found.view(rows // step.group, -1).any(1), step.group) if groups else found
