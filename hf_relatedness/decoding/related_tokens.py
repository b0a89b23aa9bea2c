"""Which tokens lead into a related word at this point of each reply, and how related that word is."""

import copy
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hf_relatedness.decoding.step import Step
from hf_relatedness.index.projection import START, first_fragments, project
from hf_relatedness.index.text_keys import find
from hf_relatedness.index.vocabulary import TokenTable, Vocabulary, fit


class Prospects(NamedTuple):
    relatedness: Tensor  # [rows, at least the vocabulary]: the r of eq. 6 for each token; the caller's to change
    next_pieces: Tensor  # [rows, most]: tokens that go on with a related word that has been begun, or blank
    said: Tensor  # [rows, reply length]: the related word that each token completes, or the number of words


class RelatedTokens:
    """Built once for a batch of utterances. A step is a fixed number of look-ups, however many words there are.

    Each table of words, prefixes or moves has one more entry at its end, which stands for none and scores zero.
    """

    def __init__(self, scores: sparse.csr_array, words: list[str], vocabulary: Vocabulary, language: str) -> None:
        tokens = vocabulary.table
        used = np.unique(scores.indices)
        moves = project([words[position] for position in used], vocabulary, language)
        self._longest = moves.longest
        by_word = torch.from_numpy(scores[:, used].astype(np.float32).toarray())  # [utterances, words]
        earned = by_word[:, moves.word] * moves.share  # [utterances, moves]

        self._word_keys, order = moves.word_keys.sort()
        self._is_related = torch.nn.functional.pad(by_word[:, order] > 0, (0, 1))
        self._word_tokens = _Lists(order.argsort()[moves.word], moves.token, len(used), tokens.blank)

        first = moves.prefix == START
        self._first_anywhere = _best(earned[:, first], moves.token[first], tokens.blank + 1)
        self._first: Tensor | None = None

        self._prefix_keys, prefix = moves.prefix[~first].unique(return_inverse=True)
        self._is_begun = _best(earned[:, ~first], prefix, len(self._prefix_keys) + 1) > 0
        self._next = _Lists(prefix, moves.token[~first], len(self._prefix_keys), tokens.blank)
        self._next_scores = _best(earned[:, ~first], self._next.entry_of, len(self._next.values))

    def spare_beginnings_of(self, utterance: int, words: list[str], vocabulary: Vocabulary) -> None:
        """A model that finds "Se" likely after a question on Seattle is not about to say "Seafood"."""
        self._first_anywhere[utterance, first_fragments(words, vocabulary)] = 0

    def to(self, tokens: TokenTable, width: int) -> Self:
        """Ready for steps on the device of `tokens`, with a model that has `width` outputs."""
        placed = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, Tensor | _Lists):
                setattr(placed, name, value.to(tokens.key.device))
        # Inside a word, only a token that brings its own space can start another: no "book" after " note".
        inside_word = placed._first_anywhere.masked_fill(tokens.glues, 0)
        both = torch.stack([placed._first_anywhere, inside_word], dim=1).flatten(0, 1)
        placed._first = fit(both, max(width, tokens.blank + 1))  # [utterances × 2, tokens]
        return placed

    def after(self, step: Step) -> Prospects:
        assert self._first is not None
        utterance = torch.arange(len(step.reply), device=step.reply.device) // step.group
        runs = step.tokens.runs(step.reply, self._longest)  # [rows, reply length, longest]
        said = _longest_match(runs, self._word_keys, self._is_related, utterance[:, None, None])
        begun = _longest_match(runs[:, -1], self._prefix_keys, self._is_begun, utterance[:, None])

        entries = self._next.entries(begun)  # [rows, most]
        next_scores = self._next_scores[utterance[:, None], entries]
        next_pieces = self._next.values[entries].masked_fill(next_scores == 0, step.tokens.blank)
        relatedness = self._first.index_select(0, utterance * 2 + step.tokens.leaves_open[step.reply[:, -1]])
        return Prospects(relatedness.scatter_reduce_(1, next_pieces, next_scores, "amax"), next_pieces, said)

    def is_word(self, said: Tensor) -> Tensor:
        return said < len(self._word_keys)

    def tokens_of(self, said: Tensor) -> Tensor:
        """[rows, reply length] -> [rows, any]: every token of every spelling of those words."""
        return self._word_tokens.values[self._word_tokens.entries(said)].flatten(1)


class _Lists:
    """The distinct tokens of each owner, end to end."""

    def __init__(self, owner: Tensor, token: Tensor, owners: int, blank: int) -> None:
        pairs, self.entry_of = (owner * (blank + 1) + token).unique(return_inverse=True)
        self.values = torch.nn.functional.pad(pairs % (blank + 1), (0, 1), value=blank)
        self._counts = torch.bincount(pairs // (blank + 1), minlength=owners + 1)
        self._starts = self._counts.cumsum(0) - self._counts
        self._places = torch.arange(max(1, int(self._counts.max())))

    def to(self, device: torch.device) -> Self:
        placed = copy.copy(self)
        vars(placed).update({name: value.to(device) for name, value in vars(self).items()})
        return placed

    def entries(self, owner: Tensor) -> Tensor:
        """[...] -> [..., most]: positions in `values`, padded with that of the final blank."""
        owner = owner[..., None]
        return torch.where(self._places < self._counts[owner], self._starts[owner] + self._places, len(self.values) - 1)


def _best(earned: Tensor, target: Tensor, targets: int) -> Tensor:
    """[utterances, targets]: the most that any move earns for each target."""
    return earned.new_zeros(len(earned), targets).scatter_reduce_(1, target.expand_as(earned), earned, "amax")


def _longest_match(runs: Tensor, keys: Tensor, counts: Tensor, utterance: Tensor) -> Tensor:
    """[..., longest] -> [...]: the position in `keys` of the longest run that counts for its utterance."""
    positions = find(keys, runs)
    lengths = counts[utterance, positions] * torch.arange(1, runs.shape[-1] + 1, device=runs.device)
    length, place = lengths.max(-1, keepdim=True)
    return positions.gather(-1, place).masked_fill(length == 0, len(keys)).squeeze(-1)
