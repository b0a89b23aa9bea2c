"""Words onto a tokenizer: the token by token ways to write each of them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hf_relatedness import lexicon
from hf_relatedness.index.text_keys import keys_and_shifts
from hf_relatedness.index.vocabulary import LONGEST_WORD, Vocabulary
from hf_relatedness.words import JAPANESE_LETTER

START = 0  # the key of no text: the prefix of a word's first token

_LONGEST_ACRONYM = 4
_RAREST_ZIPF = 3.0  # a word that an index holds matters to its user, however rare it is elsewhere
_LEAST_CHANCE = 0.05
_LEAST_CHANCE_FOR_LETTERS = 0.003
_SPELLINGS = 4
_MOST_KEPT = 200_000


@dataclass(frozen=True)
class Projection:
    """Moves: after the text `prefix`, `token` takes a reply a step further into `word`."""

    word_keys: Tensor  # [words]
    longest: int  # tokens in the longest spelling
    word: Tensor  # [moves], as are the rest
    prefix: Tensor
    token: Tensor
    share: Tensor  # the part of the word's score that the move earns


def project(words: list[str], vocabulary: Vocabulary, language: str) -> Projection:
    table = vocabulary.table
    word_keys, _ = keys_and_shifts([word.encode() for word in words])
    spellings = _spellings(words, vocabulary)
    word = torch.arange(len(words)).repeat_interleave(_SPELLINGS)
    several = spellings[:, 1] != table.blank
    spellings, word = spellings[several].long(), word[several]

    present = spellings != table.blank
    prefixes = torch.full_like(spellings, START)
    key = table.leading_key[spellings[:, 0]]
    for depth in range(1, LONGEST_WORD):
        prefixes[:, depth] = key
        token = spellings[:, depth]
        key = torch.where(present[:, depth], key * table.shift[token] + table.key[token], key)
    exact = key == word_keys[word]  # not so where the tokenizer lacks a character
    spellings, word, prefixes, present = spellings[exact], word[exact], prefixes[exact], present[exact]

    first_share = _first_shares(spellings[:, 0], [words[at] for at in word.tolist()], vocabulary, language)

    # Whole words and later pieces count in every letter case that has a token: " iPhone", " Mac" + "Book".
    whole = table.tokens_of(word_keys)
    whole_word, whole_column = (whole != table.blank).nonzero(as_tuple=True)
    spelling, depth_less_one = present[:, 1:].nonzero(as_tuple=True)
    piece = spellings[spelling, depth_less_one + 1]
    later = torch.cat([piece[:, None], table.tokens_of(table.leading_key[piece])], dim=1)
    same_piece = (table.key[later] == table.key[piece, None]) & (later != piece[:, None])
    same_piece[:, 0] = True
    move, later_column = same_piece.nonzero(as_tuple=True)

    starts = torch.full((len(word) + len(whole_word),), START)
    return Projection(
        word_keys=word_keys,
        longest=max(present.sum(1).tolist(), default=1),
        word=torch.cat([word, whole_word, word[spelling[move]]]),
        prefix=torch.cat([starts, prefixes[spelling[move], depth_less_one[move] + 1]]),
        token=torch.cat([spellings[:, 0], whole[whole_word, whole_column], later[move, later_column]]),
        share=torch.cat([first_share, first_share.new_ones(len(whole_word) + len(move))]),
    )


def first_fragments(groups: list[list[str]], vocabulary: Vocabulary) -> tuple[Tensor, Tensor]:
    """The tokens that begin a word of one of the groups without being all of it: (group, token)."""
    token = _spellings([word for words in groups for word in words], vocabulary)[:, 0]
    group = torch.repeat_interleave(torch.tensor([len(words) * _SPELLINGS for words in groups], dtype=torch.long))
    return group[token != vocabulary.table.blank], token[token != vocabulary.table.blank]


def _first_shares(token: Tensor, words: list[str], vocabulary: Vocabulary, language: str) -> Tensor:
    """A model that finds " kind" likely is seldom about to say "kindle".

    So a first token earns the root of the chance that it means the word rather than itself, and nothing where
    that is slight. One or two letters mean little by themselves, and are let off with less.
    """
    zipfs = {word: max(_zipf(word, language), _RAREST_ZIPF) for word in set(words)}
    alone = vocabulary.zipfs(language)[token]
    chance = 1 / (1 + 10 ** (alone - alone.new_tensor([zipfs[word] for word in words])))
    least = torch.where(vocabulary.table.is_short[token], _LEAST_CHANCE_FOR_LETTERS, _LEAST_CHANCE)
    return chance.sqrt() * (chance >= least)


def _zipf(term: str, language: str) -> float:
    """A phrase is taken to be somewhat rarer than its rarest word."""
    parts = term.split()
    return min(lexicon.zipf(part, language) for part in parts) - (len(parts) - 1) / 2


def _spellings(words: list[str], vocabulary: Vocabulary) -> Tensor:
    """[words × spellings, longest word]: the ways to write each word in several tokens, padded with blank.

    Single tokens are found by their text instead. Each word is encoded once for a tokenizer.
    """
    if len(vocabulary.spellings) > _MOST_KEPT:  # users' own words are spelled too, and those never run out
        vocabulary.spellings = {}
    known = vocabulary.spellings
    if not vocabulary.has_pieces:  # then only a phrase can take several tokens
        none = np.full((_SPELLINGS, LONGEST_WORD), vocabulary.table.blank, dtype=np.int32)
        known.update((word, none) for word in words if word.isalnum() and not JAPANESE_LETTER.search(word))
    if new := [word for word in words if word not in known]:
        texts = [_written_forms(word) for word in new]
        encoded = iter(vocabulary.codec.encode([text for forms in texts for text in forms]))
        comma = len(vocabulary.codec.encode(["、"])[0])
        block = np.full((len(new), _SPELLINGS, LONGEST_WORD), vocabulary.table.blank, dtype=np.int32)
        for row, forms in enumerate(texts):
            spelled = [next(encoded)[comma if form[0] == "、" else 0 :] for form in forms]
            spelled = [ids[1:] if ids and vocabulary.pieces[ids[0]] == b" " else ids for ids in spelled]
            if len(spelled) > 2 and len(spelled[0]) > len(spelled[1]) == 1:
                spelled[0] = []  # a name: " Connecticut" is a token, so not " connect" + "icut"
            for column, ids in enumerate(spelled):
                if 1 < len(ids) <= LONGEST_WORD:
                    block[row, column, : len(ids)] = ids
        known.update(zip(new, block, strict=True))
    return torch.from_numpy(np.array([known[word] for word in words], dtype=np.int32)).view(-1, LONGEST_WORD)


def _written_forms(word: str) -> list[str]:
    if JAPANESE_LETTER.match(word):
        return [word, f"、{word}"]  # SentencePiece writes the start of a text differently from its middle
    capitalised = " ".join(map(str.capitalize, word.split()))
    forms = [f" {word}", f" {capitalised}", capitalised]
    return [*forms, f" {word.upper()}"] if len(word) <= _LONGEST_ACRONYM else forms
