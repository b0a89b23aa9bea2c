"""What a caller names as `index`, to one index."""

import os
from collections.abc import Callable, Sequence

from hf_relatedness.base.defaults import DEFAULT_INDEX
from hf_relatedness.base.names import Name
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.pairs import PairIndex

Indexes = RelatednessIndex | Name | Sequence[RelatednessIndex | Name] | None


def listed(indexes: Indexes) -> list[RelatednessIndex | Name]:
    return [indexes] if isinstance(indexes, RelatednessIndex | str | os.PathLike) else list(indexes or ())


def opened(indexes: Indexes) -> list[RelatednessIndex | Name]:
    """All but the default one, whose language may follow from a model. A mistyped name fails before that loads."""
    return [
        own if isinstance(own, RelatednessIndex) or own == DEFAULT_INDEX else RelatednessIndex.from_pretrained(own)
        for own in dict.fromkeys(listed(indexes))
    ]


def load_index(
    indexes: Indexes, language: str, is_for_chat: bool, default: Callable[[str], RelatednessIndex]
) -> RelatednessIndex:
    """`default` gives the encoder index of a language. A chat model gets it beside graphs too, for all other talk."""
    given = opened(indexes)
    parts = [own for own in given if isinstance(own, RelatednessIndex)]
    are_graphs = all(isinstance(part, PairIndex) and part.has_facts for part in parts)
    if DEFAULT_INDEX in given or not parts or (are_graphs and is_for_chat):
        parts.append(default(parts[0].language if parts else language))
    return RelatednessIndex.combine(parts)
