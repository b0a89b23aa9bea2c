"""Scores that also keep the highest of each block of tokens, so that the best are found without another pass."""

from collections.abc import Callable

import torch
from torch import Tensor

from hf_relatedness.decoding.scores import Scores
from hf_relatedness.model_rows import CPU_ROWS
from hf_relatedness.scratch import scratch

_BLOCK = 128  # tokens


class BlockedScores(Scores):
    """One buffer for all the steps of a run."""

    def __init__(self, rows: int, width: int, device: torch.device) -> None:
        self._blocks = torch.full((rows, -(-width // _BLOCK), _BLOCK), -torch.inf, dtype=torch.float32, device=device)
        self._tops = self._blocks[..., 0].clone()  # [rows, blocks]
        super().__init__(self._blocks.flatten(1)[:, :width])

    def fill(
        self, output_layer: Callable[[Tensor], Tensor], states: Tensor, as_logits: bool, live: Tensor | None
    ) -> None:
        """Start a step, in the rows that are `live`, or all. `values` are log-probabilities either way, which leaves
        their total at zero.
        """
        size, width = CPU_ROWS if states.is_cpu else len(states), self.values.shape[1]
        self.offset = torch.zeros_like(self.offset)
        for start in range(0, len(states), size):
            logits = output_layer(states[start : start + size])
            rows = slice(start, start + size) if live is None else live[start : start + size]
            blocks = (
                self._blocks[rows] if live is None else scratch((len(logits), *self._blocks.shape[1:]), self.values)
            )
            padded = blocks.flatten(1)
            padded[:, :width], padded[:, width:] = logits, -torch.inf
            torch.log_softmax(padded, -1, out=padded)
            self._tops[rows], self.offset[rows] = blocks.amax(-1), logits[:, :1] - padded[:, :1]
            if live is not None:
                self._blocks.index_copy_(0, live[start : start + size], blocks)
        if live is not None:
            self.ended = torch.ones(len(self.values), dtype=torch.bool, device=live.device).index_fill_(0, live, False)
        self.lowered = -self.offset if as_logits else None
        self._set_total(torch.zeros_like(self.offset))

    @property
    def peak(self) -> Tensor:
        return self._tops.amax(-1, keepdim=True)

    @property
    def top(self) -> Tensor:
        block = self._tops.argmax(-1, keepdim=True)
        return block * _BLOCK + self._take(block + self._first_blocks(len(block))).argmax(-1)

    def add(self, tokens: Tensor, amounts: Tensor, before: Tensor | None = None, rises: bool = False) -> None:
        super().add(tokens, amounts, before)
        block = tokens // _BLOCK
        if rises and before is not None:
            self._tops.scatter_reduce_(1, block, before + amounts, "amax")
        elif block.shape[1] < self._tops.shape[1] // 2:
            self._tops.scatter_(1, block, self._take(block + self._first_blocks(len(block))).amax(-1))
        else:
            torch.amax(self._blocks, -1, out=self._tops)

    def changed(self) -> None:
        super().changed()
        torch.amax(self._blocks, -1, out=self._tops)

    def replace(self, change: Callable[[Tensor], Tensor]) -> None:
        """Apply a function that takes and returns all the scores."""
        self.values.copy_(change(self.result()))
        if self.lowered is not None:
            self.offset, self.lowered = self.offset + self.lowered, None
        self.changed()

    def best(self, history: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Score, row and token [groups, count] of each group's best, with `history` [groups, rows each] added.

        They can only lie in as many blocks, those with the highest tops.
        """
        groups, per_row = len(history), self._tops.shape[1]
        history = history.view(-1, 1) if self.lowered is None else history.view(-1, 1) - self.lowered
        tops = (self._tops + history).view(groups, -1)
        chosen = tops.topk(min(count, tops.shape[1])).indices + self._first_blocks(groups)
        candidates = (self._take(chosen) + history[chosen // per_row]).flatten(1)
        places = candidates.topk(count).indices
        block = chosen.gather(1, places // _BLOCK)
        token = (block % per_row * _BLOCK + places % _BLOCK).clamp_(max=self.values.shape[1] - 1)
        return candidates.gather(1, places), block // per_row, token

    def drawn(self, history: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """As `best`, but sampled without replacement."""
        (groups, each), width = history.shape, self.values.shape[1]
        offers = (self.result() + history.view(-1, 1)).view(groups, -1)
        places = offers.softmax(-1).multinomial(count)
        score, order = offers.gather(1, places).sort(descending=True)
        places = places.gather(1, order)
        return score, places // width + each * torch.arange(groups, device=places.device)[:, None], places % width

    def _first_blocks(self, groups: int) -> Tensor:
        """[groups, 1]: where each group of rows begins among all the blocks."""
        return torch.arange(0, self._tops.numel(), self._tops.numel() // groups, device=self._tops.device)[:, None]

    def _take(self, blocks: Tensor) -> Tensor:
        return self._blocks.flatten(0, 1).index_select(0, blocks.flatten()).view(*blocks.shape, _BLOCK)
