"""One step's scores, as the processors read and change them.

A pass over the whole vocabulary is the cost of a step, while a processor changes only a few tokens of each row.
So changes are made in place, and what a pass has found is kept up to date instead of being found again.
"""

import torch
from torch import Tensor

from hf_relatedness.scratch import scratch

_SLICE = 2**21  # scores at a time, so that the temporary stays in the CPU's cache


class Scores:
    """The scores are `values − lowered`, and the model's logits, as steered so far, are `values + offset`.

    Every tensor here but `values` [rows, vocabulary], which this object may change, is [rows, 1].
    """

    def __init__(self, values: Tensor, offset: Tensor | None = None) -> None:
        self.values = values
        self.offset = values.new_zeros(len(values), 1) if offset is None else offset
        self.lowered: Tensor | None = None
        self.ended: Tensor | None = None  # [rows]: those whose scores are stale, and will not be read
        self._peak: Tensor | None = None
        self._top: Tensor | None = None
        self._total: Tensor | None = None
        self._not_in_total: list[tuple[Tensor, Tensor]] = []  # (before, amounts), counted in when it is asked for

    @property
    def peak(self) -> Tensor:
        if self._peak is None:
            self._peak = self.at(self.top)
        return self._peak

    @property
    def top(self) -> Tensor:
        """The token of the highest score."""
        if self._top is None:
            values = self.values  # on a CPU, numpy finds it several times faster
            self._top = torch.from_numpy(values.numpy().argmax(-1)) if values.is_cpu else values.argmax(-1)
            self._top = self._top[:, None]
        return self._top

    @property
    def total(self) -> Tensor:
        """The log-sum-exp of `values`."""
        if self._total is None:
            rows = max(1, _SLICE // self.values.shape[1]) if self.values.is_cpu else len(self.values)
            # The fused log-softmax is several times faster than `logsumexp`.
            tops = [
                torch.log_softmax(part, -1, out=scratch(part.shape, part)).gather(1, top)
                for part, top in zip(self.values.split(rows), self.top.split(rows), strict=True)
            ]
            self._total = self.peak - torch.cat(tops).nan_to_num_(0)
        while self._not_in_total:
            before, amounts = self._not_in_total.pop(0)
            after = before + amounts
            scale = torch.maximum(self._total, after.amax(-1, keepdim=True)).nan_to_num(0, 0, 0)
            gained = after.sub_(scale).exp_().sub_((before - scale).exp_()).sum(-1, keepdim=True)
            self._total = scale + ((self._total - scale).exp() + gained).clamp(min=1e-30).log()
        return self._total

    @property
    def confidence(self) -> Tensor:
        """The top token's probability; 1 where every token is banned."""
        return (self.peak - self.total).exp().nan_to_num(1)

    @property
    def are_logits(self) -> Tensor:
        """False where the scores are beam search's log-probabilities."""
        return self.offset == 0 if self.lowered is None else self.offset + self.lowered == 0

    def at(self, tokens: Tensor) -> Tensor:
        return self.values.gather(1, tokens)

    def logits_at(self, tokens: Tensor) -> Tensor:
        """With zero for a banned token, for formulas that multiply a logit: 0 × -inf is NaN."""
        return (self.at(tokens) + self.offset).nan_to_num_(0, 0, 0)

    def add(self, tokens: Tensor, amounts: Tensor, before: Tensor | None = None, rises: bool = False) -> None:
        """Change a few tokens [rows, any] of each row. A token may only come twice with an amount of zero.

        Given their values `before`, `total` needs no new pass. That loses precision if it falls by many nats.
        `rises` promises that no amount is negative.
        """
        if self._total is not None and before is not None:
            self._not_in_total.append((before, amounts))
        else:
            self._set_total(None)
        self.values.scatter_add_(1, tokens, amounts)
        self._peak = self._top = None

    def changed(self) -> None:
        """Call after writing to `values` directly."""
        self._peak = self._top = None
        self._set_total(None)

    def _set_total(self, total: Tensor | None) -> None:
        self._total, self._not_in_total = total, []

    def lower(self, amount: Tensor) -> None:
        """Take a constant off each row. Only beam search, which compares rows, can tell."""
        self.lowered = amount if self.lowered is None else self.lowered + amount

    def result(self) -> Tensor:
        """The scores as one tensor; this object is then spent."""
        return self.values if self.lowered is None else self.values.sub_(self.lowered)
