"""Drafts for an engine that hands over only each row's token ids, prompt and all.

Such an engine never says when a run starts, reorders beams without notice, and goes back in assisted decoding.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.base.errors import InputError
from hf_relatedness.decoding.draft import Draft
from hf_relatedness.decoding.steering import Steering

_REWINDABLE_STEPS = 64  # assisted decoding goes back, and only runs on one row

Ids = NDArray[np.integer[Any]]


class RunTracker:
    """Follows one run at a time."""

    def __init__(self) -> None:
        self.group = 1  # adjacent rows that answer one utterance: its beams or return sequences
        self.parents: list[int] | None = None  # the row of the last step that each extends; None as a run starts
        self._last_ids: Ids = np.zeros((0, 0), np.intp)
        self._drafts: dict[int, list[Draft]] = {}  # by the length of the ids

    def follow(
        self, ids: Ids, steerings_for: Callable[[Ids], Sequence[Steering]], prompt_length: int | None = None
    ) -> list[Draft]:
        """[rows, length] -> each row's draft. `steerings_for` gets a new run's prompts, and gives one a group."""
        length = ids.shape[1]
        earlier = self._drafts.get(length - 1)
        start = length - 1 - len(earlier[0].written) if earlier else None
        self.parents = self._parents(ids, earlier) if earlier and prompt_length in (None, start) else None
        if earlier and self.parents is not None:
            drafts = [
                earlier[parent].then(token) for parent, token in zip(self.parents, ids[:, -1].tolist(), strict=True)
            ]
        else:
            start = min(length, prompt_length or length)
            self._drafts, drafts = {}, self._started(ids, start, steerings_for(ids[:, :start]))
        kept = range(length - _REWINDABLE_STEPS * (len(ids) == 1), length)
        self._drafts = {at: own for at, own in self._drafts.items() if at in kept} | {length: drafts}
        self._last_ids = ids.copy()  # beam search writes into the array that it passes
        return drafts

    def _started(self, ids: Ids, start: int, steerings: Sequence[Steering]) -> list[Draft]:
        self.group = group_size(ids[:, :start], len(steerings))
        return [
            steerings[row // self.group].start(tokens[:start]).after(tokens[start:])
            for row, tokens in enumerate(ids.tolist())
        ]

    def _parents(self, ids: Ids, drafts: list[Draft]) -> list[int] | None:
        """For each row less its last token, an equal row of the last step with the same plan; None if one has none."""
        if len(ids) != len(self._last_ids):
            return None
        earlier = self._last_ids[:, : ids.shape[1] - 1].astype(ids.dtype)
        rows = {(id(drafts[row].plan), tokens.tobytes()): row for row, tokens in enumerate(earlier)}
        parents = [rows.get((id(drafts[row].plan), tokens.tobytes()), -1) for row, tokens in enumerate(ids[:, :-1])]
        return None if -1 in parents else parents


def group_size(prompts: Ids, utterances: int) -> int:
    """One utterance for four different prompts is a mistake, not four beams."""
    size, rest = divmod(len(prompts), utterances)
    if rest or (prompts != prompts[::size].repeat(size, 0)).any():
        raise InputError(
            f"got {utterances} utterance(s) for a batch of {len(prompts)} row(s); give one for each prompt"
        )
    return size
