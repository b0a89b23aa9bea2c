"""The n-grams of replies and their references, numbered alike, for DIST, BLEU and NIST to share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.text.sentences import Sentences

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Order:
    """The n-grams of one length. Arrays have an entry for each place where one starts."""

    places: Numbers  # among the words of all replies and then all references
    grams: Numbers  # its number, below `kinds`
    prefixes: Numbers  # the number, in the order below, of all but its last word
    rows: Numbers
    in_reply: NDArray[np.bool_]
    kinds: int
    sentences: int

    @cached_property
    def totals(self) -> Numbers:
        """The n-grams in each reply."""
        return np.bincount(self.rows[self.in_reply], minlength=self.sentences)

    @cached_property
    def matches(self) -> tuple[Numbers, Numbers, Numbers]:
        """Row, n-gram and the lesser count, wherever a reply and its reference share one."""
        keys, counts = np.unique((self.rows * self.kinds + self.grams) * 2 + self.in_reply, return_counts=True)
        shared = np.flatnonzero(keys[:-1] // 2 == keys[1:] // 2)
        rows, grams = np.divmod(keys[shared] // 2, self.kinds)
        return rows, grams, np.minimum(counts[shared], counts[shared + 1])


class NGrams:
    def __init__(self, replies: Sentences, references: Sentences) -> None:
        sides = replies, references
        self._words = np.concatenate([side.ids for side in sides]).astype(np.int64)
        # How many words of its sentence a place has ahead of it, its own included.
        self._room = np.concatenate([side.starts[1:][side.rows] - np.arange(len(side.ids)) for side in sides])
        places, rows = np.arange(len(self._words)), np.concatenate([side.rows for side in sides])
        kinds, in_reply = max(1, len(replies.numbers)), places < len(replies.ids)
        self._orders = [Order(places, self._words, np.zeros_like(places), rows, in_reply, kinds, len(replies))]

    def of_order(self, n: int) -> Order:
        while len(self._orders) < n:
            last, length = self._orders[-1], len(self._orders)
            goes_on = self._room[last.places] > length
            places, prefixes = last.places[goes_on], last.grams[goes_on]
            keys = prefixes * self._orders[0].kinds + self._words[places + length]
            distinct, grams = np.unique(keys, return_inverse=True)
            rows, in_reply = last.rows[goes_on], last.in_reply[goes_on]
            self._orders.append(Order(places, grams, prefixes, rows, in_reply, max(1, len(distinct)), last.sentences))
        return self._orders[n - 1]
