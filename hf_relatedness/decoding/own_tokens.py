"""The tokens with which a reply would begin one of its utterance's own content words."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hf_relatedness import lexicon
from hf_relatedness.index.projection import first_fragments
from hf_relatedness.index.text_keys import keys_and_shifts
from hf_relatedness.index.vocabulary import Vocabulary
from hf_relatedness.words import JAPANESE_LETTER, split


def own_words(utterance: str) -> list[str]:
    found = split(utterance, "ja" if JAPANESE_LETTER.search(utterance) and lexicon.can_split_japanese() else "en")
    return list(filter(lexicon.is_content, dict.fromkeys(found)))


def own_tokens(words: Sequence[list[str]], vocabulary: Vocabulary) -> Tensor:
    """[utterances, most], in rising order, and ending in at least one blank."""
    blank = vocabulary.table.blank
    owner, fragment = first_fragments(list(words), vocabulary)
    # Each row also gets the key of no word, whose tokens are all blank.
    keys, _ = keys_and_shifts([word.encode() for own in words for word in (*own, "\0")])
    whole = vocabulary.table.tokens_of(keys)
    whole_owner = torch.repeat_interleave(torch.tensor([len(own) + 1 for own in words]))
    cells = torch.cat([(whole_owner[:, None] * (blank + 1) + whole).flatten(), owner * (blank + 1) + fragment]).unique()
    rows = (cells % (blank + 1)).split(torch.bincount(cells // (blank + 1)).tolist())
    return pad_sequence(list(rows), True, blank)


def is_among(tokens: Tensor, table: Tensor) -> Tensor:
    """[rows, any] -> the same: whether each token is in its row of `own_tokens`. A blank is not."""
    places = torch.searchsorted(table, tokens.contiguous()).clamp_(max=table.shape[1] - 1)
    return (table.gather(1, places) == tokens) & (tokens != table[:, -1:])
