"""Whether a reply opens as a refusal does."""

from collections.abc import Sequence

from hf_relatedness.intent.classifier import Classifier
from hf_relatedness.tokens.vocabulary import Vocabulary

OPENING_TOKENS = 10  # what still reads as a refusal after these is one

_MAY_BE, _IS = 0.1, 0.3


def are_declining(replies: Sequence[Sequence[int]], vocabulary: Vocabulary, language: str) -> list[bool]:
    """Whether each reads so at every token: "I'm sorry" does, and "I'm sorry to hear" no longer."""
    codec, found = vocabulary.codec, list(map(bool, replies))
    for length in range(1, OPENING_TOKENS + 1):
        rows = [row for row, reply in enumerate(replies) if found[row] and len(reply) >= length]
        if not rows:
            break
        texts = [text.strip() for text in codec.decode([list(replies[row][:length]) for row in rows])]
        for row, text, reading in zip(rows, texts, Classifier.of(language).read(texts), strict=True):
            found[row] = not text or reading.declining >= (_MAY_BE if length < OPENING_TOKENS else _IS)
    return found
