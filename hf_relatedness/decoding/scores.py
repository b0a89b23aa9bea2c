"""One reply's scores at one step, as the rules read and change them.

A pass over the whole vocabulary is the cost of a step, while a rule changes only a few tokens. So changes are made in
place, and the log-sum-exp is kept up to date instead of being found again.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SURE = 0.9  # a model that gives one token this much probability is sure of it

_MOST_COUNTED = 2_000  # changed tokens; after more, the total is found again if it is needed

Floats = NDArray[np.float32]
Tokens = NDArray[np.intp]


@dataclass(slots=True)
class Scores:
    values: Floats  # [vocabulary]: logits, or beam search's log-probabilities
    known_total: float | None = None  # their log-sum-exp, where an adapter finds it for a whole batch
    offset: float = 0.0  # logits less values
    unconditional: Floats | None = None  # the logits of the anti-LM's U, where the draft `needs_unconditional`
    unguided: Floats | None = None  # the model's own log-probabilities, if classifier-free guidance made the values
    has_rivals: bool = False  # whether a search may compare this row with others of its prompt
    lowered: float = 0.0  # to be taken off all the values. Only beam search, which compares rows, can tell
    _top: int | None = None

    @property
    def top(self) -> int:
        """The token of the highest score."""
        if self._top is None:
            self._top = int(self.values.argmax())
        return self._top

    @property
    def peak(self) -> float:
        return self.values.item(self.top)

    @property
    def total(self) -> float:
        """The log-sum-exp of `values`."""
        if self.known_total is None:
            self.known_total = log_sum_exp(self.values, self.peak)
        return self.known_total

    @property
    def confidence(self) -> float:
        """The top token's probability; 1 where every token is banned."""
        return math.exp(peak - self.total) if math.isfinite(peak := self.peak) else 1.0

    def logits_at(self, tokens: Tokens) -> Floats:
        """With zero for a banned token, for formulas that multiply a logit: 0 × -inf is NaN."""
        values = self.values[tokens]
        return np.where(np.isfinite(values), values + self.offset, np.float32(0))

    def add(self, tokens: Tokens, amounts: Floats | float) -> None:
        """No token may come twice."""
        before, total = self.values[tokens], self.known_total
        self.values[tokens] = after = before + amounts
        self._top = self.known_total = None
        if total is not None and math.isfinite(total) and len(tokens) < _MOST_COUNTED:
            self._gain(total, float((np.exp(np.minimum(after - total, 50)) - np.exp(before - total)).sum()))

    def penalise(self, token: int, amount: float) -> None:
        """Lower one token. For a few, this is quicker than `add`."""
        before, total = self.values.item(token), self.known_total
        self.values[token] = before - amount
        if token == self._top:
            self._top = None
        if total is not None and math.isfinite(total):
            self._gain(total, math.exp(before - total) * math.expm1(-amount))

    def keep_total(self, total: float) -> None:
        """After a paper's formula, which gives logits: beam search must go on adding up log-probabilities."""
        if self.offset + self.lowered != 0 and math.isfinite(total):
            self.lowered += self.total - total

    def _gain(self, total: float, probability: float) -> None:
        self.known_total = total + math.log1p(probability) if -0.99 < probability < 1e20 else None  # else imprecise


def log_sum_exp(values: Floats, peak: float) -> float:
    if not math.isfinite(peak):
        return peak
    shifted = values - peak
    return peak + math.log(np.exp(shifted, out=shifted).sum())
