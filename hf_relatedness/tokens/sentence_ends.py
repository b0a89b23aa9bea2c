"""Where a reply's sentences end, as far as can be told with no look ahead."""

from collections.abc import Sequence

from hf_relatedness.tokens.vocabulary import Vocabulary

_TITLES = {b"mr", b"mrs", b"ms", b"dr", b"st", b"vs"}


def ends_sentence(tokens: Sequence[int], vocabulary: Vocabulary) -> bool:
    """Not so after "3." or "J.", which may go on, nor inside quotation marks."""
    if len(tokens) < 2 or not (last := vocabulary[tokens[-1]]).ends_sentence or not last.raw.strip("\0"):
        return False
    before = vocabulary[tokens[-2]].bare
    if last.bare == b"." and (before[-1:].isdigit() or len(before) == 1 or before in _TITLES):
        return False
    text = "".join(vocabulary[token].text for token in tokens)
    return "\0" not in last.text and sum(map(text.count, '"“”')) % 2 == 0
