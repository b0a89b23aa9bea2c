"""Group diverse beam search (Vijayakumar et al. 2016), as the last processor of an ordinary search."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.processor import BatchScores, ReplyProcessor, Step
from hf_relatedness.runtimes.transformers.beam_search import NEVER


class DiverseGroups(ReplyProcessor):
    """Each prompt comes `groups` times running, and `generate()` searches each copy with `beams` beams.

    A group depends only on what those before it choose at the same step. So this works out each group's choice in
    turn, as the search is about to, and takes `penalty` off a token for each earlier beam that chooses it. As in
    the paper, the penalty is not kept in a beam's history.
    """

    def __init__(self, tokenizer: Any, groups: int, beams: int, penalty: float, ends: Sequence[int]) -> None:
        super().__init__(tokenizer, "default", None, None)
        self._shape = groups, beams
        self._penalty = penalty
        self._ends = torch.tensor(list(ends), dtype=torch.long)
        self._carried: Tensor | None = None  # [2, prompts, groups, beams]: the beams' scores, and their last penalties

    def _steer(self, step: Step, scores: BatchScores) -> None:
        groups, beams = self._shape
        width = scores.values.shape[1]
        ends = self._ends = self._ends.to(scores.values.device)
        offers = scores.values.unflatten(0, (-1, groups, beams)).clone()
        running, refund = self._history(step, offers)
        is_thinking = torch.tensor([draft.is_thinking for draft in step.drafts], device=ends.device)
        counts = ~(torch.isin(step.reply, ends).any(1) | is_thinking).view_as(running)
        if beams > 1:  # a beam that ends gives its place to another
            offers.index_fill_(-1, ends, -torch.inf)

        chosen = torch.zeros_like(running, dtype=torch.long)
        weights, kept = torch.zeros_like(running), running.new_zeros(2, *running.shape)
        for group in range(groups):
            earlier, amounts = chosen[:, :group].flatten(1), weights[:, :group].flatten(1)  # [prompts, earlier beams]
            own = offers[:, group]
            own.scatter_add_(2, *(part[:, None].expand(-1, beams, -1) for part in (earlier, -amounts)))
            own += (running + refund)[:, group, :, None] * (beams > 1)
            best, places = own.flatten(1).topk(beams) if beams > 1 else own[:, 0].max(-1, keepdim=True)
            chosen[:, group] = places % width
            weights[:, group] = self._penalty * (counts[:, group] & ~torch.isin(chosen[:, group], ends)).float()
            kept[0, :, group] = best
            kept[1, :, group] = ((chosen[:, group, :, None] == earlier[:, None]) * amounts[:, None]).sum(-1)
        self._carried = kept

        is_earlier = running.new_ones(groups, groups).tril(-1)[None, :, None, :, None]
        penalties = (weights[:, None, None] * is_earlier).expand(-1, -1, beams, -1, -1).flatten(3).flatten(0, 2)
        scores.add(chosen.flatten(1).repeat_interleave(groups * beams, 0), -penalties)
        scores.values += refund.view(-1, 1)

    def _history(self, step: Step, offers: Tensor) -> tuple[Tensor, Tensor]:
        """The search keeps its beams best first, which is the order that the last step found them in."""
        start = offers.new_zeros(2, *offers.shape[:3])
        start[0, :, :, 1:] = NEVER  # the beams of a group begin alike
        if step.continues and self._carried is not None:
            start = self._carried
        return start[0], start[1]
