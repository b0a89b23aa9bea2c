"""What the rater knows of a reply: how the sentence encoder reads it, its mood against the message's, and its words."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from hf_relatedness.models.sentence_encoder import SentenceEncoder
from hf_relatedness.text import lexicon

_TURNS, _CHARACTERS = 3, 600  # of the conversation's end, and of each text
_COMMON, _MOST_NEWS, _MOST_ECHO, _USUAL_WORDS = 7.0, 12.0, 3, 15
_OF_ITSELF = re.compile(r"\b(?:I|[Mm]y)\b")


def features(
    encoder: SentenceEncoder,
    moods: Mapping[str, Tensor],
    conversations: Sequence[Sequence[str]],
    replies: Sequence[str],
) -> tuple[Tensor, Tensor]:
    """[replies, any] of each reply alone, and of how it fits. `moods` has the heads that tell good news from bad."""
    turns = [[turn[-_CHARACTERS:] for turn in own[-_TURNS:]] for own in conversations]
    said, messages, contexts = (
        [own[:_CHARACTERS] for own in replies],
        [own[-1] for own in turns],
        list(map(" ".join, turns)),
    )
    places = {text: place for place, text in enumerate(dict.fromkeys([*said, *messages, *contexts]))}
    states, vectors = (torch.from_numpy(read(list(places))) for read in (encoder.features, encoder.embed))
    reply, message, context = ([places[text] for text in texts] for texts in (said, messages, contexts))

    heard, shown = (
        linear(states[rows], moods[f"{name}.weight"], moods[f"{name}.bias"]).softmax(1)
        for name, rows in (("message_moods", message), ("reply_moods", reply))
    )
    cosines = torch.stack([(vectors[reply] * vectors[other]).sum(1) for other in (message, context)], 1)
    words = torch.from_numpy(np.array(list(map(_of_words, contexts, messages, said)), np.float32))
    return states[reply], torch.cat([(heard[:, :, None] * shown[:, None]).flatten(1), cosines, cosines**2, words], 1)


def _of_words(context: str, message: str, reply: str) -> list[float]:
    """How much the reply adds and echoes, how long it is, and what it does with a question."""
    own, known = (set(lexicon.content_words(text)) for text in (reply, context))
    news = sum(_COMMON - lexicon.zipf(word, "en") for word in sorted(own - known) if not lexicon.is_small_talk(word))
    is_asked = "?" in message
    return [
        2 * min(news / _MOST_NEWS, 1),
        min(len(own & known), _MOST_ECHO) / 2,
        min(len(reply.split()) / _USUAL_WORDS, 3),
        is_asked,
        is_asked and bool(_OF_ITSELF.search(reply)),
        is_asked and reply.endswith("?"),
    ]
