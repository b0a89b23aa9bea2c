"""Keep words and phrases out of a reply."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from hf_relatedness.decoding.banned_tokens import BannedTokens
from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import Step
from hf_relatedness.model_rows import padded

_compiled = lru_cache(16)(BannedTokens)


class WordBan(ReplyProcessor):
    """Bans each token that would complete one of `terms`, in any inflection, letter case or splitting into tokens.

    It holds in thinking, code, a refusal and a task's answer too. It reads the reply back from the device at each step.
    """

    yields = False

    def __init__(self, tokenizer: Any, terms: Sequence[str]) -> None:
        super().__init__(tokenizer, "default", None, None)
        self._banned = _compiled(tuple(terms), self._vocabulary)

    def _steer(self, step: Step, scores: Scores) -> None:
        width = scores.values.shape[1]
        # What looks like thinking may be shown after all, as where a reply speaks of the tag.
        texts = zip(step.reply[:, 1:].tolist(), step.written.tolist(), strict=True)
        after = self._banned.after
        banned = [after(reply) + (after(written) if written != reply else []) for reply, written in texts]
        if any(banned):
            tokens, is_banned = padded(banned, scores.values.device)
            amounts = scores.values.new_zeros(tokens.shape).masked_fill_((is_banned > 0) & (tokens < width), -torch.inf)
            scores.add(tokens.clamp(max=width - 1), amounts)
