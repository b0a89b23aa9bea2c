"""Which tokens lead into a related word at this point of each reply, and how related that word is."""

import copy
from typing import NamedTuple, Self, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hf_relatedness.decoding.shortcuts import surely_none
from hf_relatedness.decoding.step import Step, for_each_row
from hf_relatedness.index.projection import START, first_fragments, project
from hf_relatedness.index.text_keys import find
from hf_relatedness.index.vocabulary import Vocabulary

_Tables = TypeVar("_Tables")


class Prospects(NamedTuple):
    """A row has a slot for each token that its utterance can ever boost. The last slot is spare."""

    tokens: Tensor  # [rows, slots], in rising order; padded with blank
    columns: Tensor  # the same, within the width of the scores
    relatedness: Tensor  # [rows, slots]: the r of eq. 6 at this step; the caller's to change
    next_slots: Tensor  # [rows, most]: the tokens that go on with a related word that has been begun, or the spare
    said: Tensor  # [rows, reply length]: the related word that each token completes, or the number of words

    def slots_of(self, tokens: Tensor) -> Tensor:
        return _slots(self.tokens, tokens)


class RelatedTokens:
    """Built once for a batch of utterances. A step is a fixed number of look-ups, however many words there are.

    Each table of words, prefixes or moves has one more entry at its end, which stands for none and scores zero.
    """

    def __init__(
        self,
        scores: sparse.csr_array,
        words: list[str],
        vocabulary: Vocabulary,
        language: str,
        own_words: list[list[str]],
    ) -> None:
        """No token that begins one of an utterance's `own_words` is boosted: a model that finds "Se" likely
        after a question on Seattle is not about to say "Seafood".
        """
        blank, utterances = vocabulary.table.blank, scores.shape[0]
        used = np.unique(scores.indices)
        moves = project([words[position] for position in used], vocabulary, language)
        self._longest = moves.longest
        related = scores[:, used].astype(np.float32)

        self._word_keys, order = moves.word_keys.sort()
        self._is_related = torch.from_numpy(np.pad((related > 0).toarray()[:, order.numpy()], ((0, 0), (0, 1))))
        self._word_tokens = _Lists(order.argsort()[moves.word], moves.token, len(used), blank)

        # What each move earns for each utterance that its word is related to.
        shares = moves.share.numpy(), (moves.word.numpy(), np.arange(len(moves.word)))
        product = (related @ sparse.csr_array(shares, shape=(len(used), len(moves.word)))).tocoo()
        utterance, move = (torch.from_numpy(side).long() for side in product.coords)
        earned, token, first = torch.from_numpy(product.data), moves.token[move], moves.prefix[move] == START

        slots = _Lists(utterance, token, utterances, blank)
        self._tokens = torch.nn.functional.pad(slots.table(), (0, 1), value=blank)
        slot = slots.place_of(utterance)
        self._first = _best(self._tokens.shape, utterance[first], slot[first], earned[first])
        owner, fragment = first_fragments(own_words, vocabulary)
        self._first[torch.isin(self._tokens + _row_keys(utterances, blank), fragment + owner * (blank + 1))] = 0
        # Inside a word, only a token that brings its own space can start another: no "book" after " note".
        self._opens_anywhere = ~vocabulary.table.glues[self._tokens]
        # Until `placed`. `_first_at` has two rows for each utterance: between words, and inside one.
        self._columns, self._width, self._first_at = self._tokens, blank + 1, self._first

        later = moves.prefix != START
        self._prefix_keys, prefix = moves.prefix[later].unique(return_inverse=True)
        self._next = _Lists(prefix, moves.token[later], len(self._prefix_keys), blank)
        utterance, earned, move = utterance[~first], earned[~first], (later.cumsum(0) - 1)[move[~first]]
        self._is_begun = _best((utterances, len(self._prefix_keys) + 1), utterance, prefix[move], earned) > 0
        self._next_scores = _best((utterances, len(self._next.values)), utterance, self._next.entry_of[move], earned)

    def placed(self, device: torch.device, width: int) -> Self:
        """For scores of this width. A slot beyond them, such as a blank, has no relatedness."""
        placed = _moved(self, device)
        placed._columns, placed._width = placed._tokens.clamp(max=width - 1), width
        first = placed._first * (placed._tokens < width)
        placed._first_at = torch.stack([first, first * placed._opens_anywhere], dim=1).flatten(0, 1)
        return placed

    def after(self, step: Step) -> Prospects:
        utterance = torch.arange(len(step.reply), device=step.reply.device) // step.group
        runs = step.tokens.runs(step.reply, self._longest)  # [rows, reply length, longest]
        said = _longest_match(runs, self._word_keys, self._is_related, utterance[:, None, None])
        begun = _longest_match(runs[:, -1], self._prefix_keys, self._is_begun, utterance[:, None])

        tokens, columns = (for_each_row(table, step.group) for table in (self._tokens, self._columns))
        relatedness = self._first_at.index_select(0, 2 * utterance + step.tokens.leaves_open[step.reply[:, -1]])
        if surely_none(begun < len(self._prefix_keys)):
            return Prospects(tokens, columns, relatedness, torch.full_like(begun[:, None], tokens.shape[1] - 1), said)
        entries = self._next.entries(begun)  # [rows, most]
        pieces = self._next.values[entries]
        next_scores = self._next_scores[utterance[:, None], entries] * (pieces < self._width)
        next_slots = _slots(tokens, pieces).masked_fill_(next_scores == 0, tokens.shape[1] - 1)
        return Prospects(
            tokens, columns, relatedness.scatter_reduce_(1, next_slots, next_scores, "amax"), next_slots, said
        )

    def is_word(self, said: Tensor) -> Tensor:
        return said < len(self._word_keys)

    def tokens_of(self, said: Tensor) -> Tensor:
        """[rows, reply length] -> [rows, any]: every token of every spelling of those words."""
        if said.is_cpu:  # where counting is free, the many places that end no related word are left out
            said = said.sort().values[:, : int(self.is_word(said).sum(1).max())]
        return self._word_tokens.values[self._word_tokens.entries(said)].flatten(1)


class _Lists:
    """The distinct tokens of each owner, in rising order and end to end."""

    def __init__(self, owner: Tensor, token: Tensor, owners: int, blank: int) -> None:
        distinct, entry_of = np.unique((owner * (blank + 1) + token).numpy(), return_inverse=True)
        pairs, self.entry_of = torch.from_numpy(distinct), torch.from_numpy(entry_of)  # of each pair that was given
        self.values = torch.nn.functional.pad(pairs % (blank + 1), (0, 1), value=blank)
        self._counts = torch.bincount(pairs // (blank + 1), minlength=owners + 1)
        self._starts = self._counts.cumsum(0) - self._counts
        self._places = torch.arange(max(1, int(self._counts.max())))

    def to(self, device: torch.device) -> Self:
        return _moved(self, device)

    def entries(self, owner: Tensor) -> Tensor:
        """[...] -> [..., most]: positions in `values`, padded with that of the final blank."""
        owner = owner[..., None]
        return torch.where(self._places < self._counts[owner], self._starts[owner] + self._places, len(self.values) - 1)

    def table(self) -> Tensor:
        """[owners, most]."""
        return self.values[self.entries(torch.arange(len(self._counts) - 1))]

    def place_of(self, owner: Tensor) -> Tensor:
        """For each pair that was given, its column in `table`."""
        return self.entry_of - self._starts[owner]


def _slots(table: Tensor, tokens: Tensor) -> Tensor:
    """[rows, any] -> the same: each token's place in its row of `table`, or the spare slot if it has none."""
    spare = table.shape[1] - 1
    slots = torch.searchsorted(table, tokens.contiguous()).clamp_(max=spare)
    return slots.masked_fill_(table.gather(1, slots) != tokens, spare)


def _moved(tables: _Tables, device: torch.device) -> _Tables:
    moved = copy.copy(tables)
    vars(moved).update({name: part.to(device) for name, part in vars(tables).items() if hasattr(part, "to")})
    return moved


def _row_keys(rows: int, blank: int) -> Tensor:
    return torch.arange(rows)[:, None] * (blank + 1)


def _best(shape: tuple[int, ...], row: Tensor, column: Tensor, earned: Tensor) -> Tensor:
    """A table of the most that any move earns for each cell."""
    return earned.new_zeros(shape).flatten().scatter_reduce_(0, row * shape[1] + column, earned, "amax").view(shape)


def _longest_match(runs: Tensor, keys: Tensor, counts: Tensor, utterance: Tensor) -> Tensor:
    """[..., longest] -> [...]: the position in `keys` of the longest run that counts for its utterance."""
    positions = find(keys, runs)
    size = len(keys) + 1
    ranked = torch.arange(size, size * (runs.shape[-1] + 1), size, device=runs.device) + positions  # by length first
    return torch.where(counts[utterance, positions], ranked, len(keys)).amax(-1) % size
