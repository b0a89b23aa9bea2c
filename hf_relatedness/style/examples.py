"""Style pairs as token ids, and the batches that are made of them."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hf_relatedness.models.inputs import attends_freely
from hf_relatedness.seq2seq.modeling_recurrent import IGNORED
from hf_relatedness.text.sentence_splitting import SENTENCE_END
from hf_relatedness.tokens.prefixes import shared_length
from hf_relatedness.tokens.prompts import Prompter

SHARED, PADDING = 0, -1  # the `owners` of tokens that belong to no one example

# Beyond a row of so many tokens, and more for each shared one, attention costs more than another copy of those.
_ROW_TOKENS, _COPY_WORTH = 320, 8
_WIDTH_MULTIPLE = 16  # few distinct shapes: the CPU's matrix library compiles a kernel for each
_MOST_CHARACTERS_A_TOKEN = 16


class Example(NamedTuple):
    prompt: list[int]
    reply: list[int]  # with the token that ends it, unless it was cut inside a sentence


def encode(pairs: Sequence[tuple[str, str]], prompter: Prompter, max_length: int) -> list[Example]:
    """Past `max_length` tokens, an utterance keeps its end, and a response its first sentences."""
    examples = []
    for utterance, response in pairs:
        kept, is_whole = opening(response, prompter, max_length)
        reply = prompter.encode_reply(kept)[:max_length] + [prompter.end_of_reply] * is_whole
        examples.append(
            Example(prompter.encode([_ending(utterance, prompter, max_length)]), [*prompter.traits.reply_start, *reply])
        )
    return examples


def opening(text: str, prompter: Prompter, max_length: int) -> tuple[str, bool]:
    """The sentences that fit, and whether there were any."""
    text = " ".join(text[: max_length * _MOST_CHARACTERS_A_TOKEN + 1].split()) if len(text) > max_length else text
    if prompter.count(text) <= max_length:
        return text, True
    ends = [found.end() for found in SENTENCE_END.finditer(text)]
    fitting = bisect_right(ends, max_length, key=lambda end: prompter.count(text[:end]))
    return (re.sub(";$", ".", text[: ends[fitting - 1]]), True) if fitting else (text, False)


def _ending(text: str, prompter: Prompter, max_length: int) -> str:
    text = text[-max_length * _MOST_CHARACTERS_A_TOKEN :]
    if prompter.count(text) <= max_length:
        return text
    starts = [found.end() for found in re.finditer(r"\s+|[、。]", text)] or list(range(len(text)))
    too_long = bisect_right(starts, False, key=lambda start: prompter.count(text[start:]) <= max_length)
    return text[starts[min(too_long, len(starts) - 1)] :]


class Collator:
    """`labels` are the next token at each place of the decoder, and ignored where that is not part of a reply.

    Where the model allows, examples lie end to end after one copy of what they all begin with, such as the system
    prompt. `owners` then says whose each token is, for the attention mask. The loss is that of padded rows.
    """

    def __init__(self, model: Any, pad: int) -> None:
        self._is_seq2seq = model.config.is_encoder_decoder
        self._packs = attends_freely(model) and model.config._attn_implementation in ("sdpa", "eager")
        self._start = model.generation_config.decoder_start_token_id
        self._pad = pad

    def __call__(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        if self._packs:
            return self._packed(examples)
        if self._is_seq2seq:
            inputs, labels = [prompt or [self._pad] for prompt, _ in examples], [reply for _, reply in examples]
            more = {"decoder_input_ids": _padded([[self._start, *reply[:-1]] for reply in labels], self._pad)}
        else:
            inputs, labels, more = [_inputs(one) for one in examples], [_labels(one) for one in examples], {}
        mask = _padded([[1] * len(row) for row in inputs], 0)
        return {
            "input_ids": _padded(inputs, self._pad),
            "attention_mask": mask,
            "labels": _padded(labels, IGNORED),
        } | more

    def _packed(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        skip = shared_length([prompt for prompt, _ in examples])
        shared = examples[0].prompt[:skip]
        lengths = [len(_inputs(example)) - skip for example in examples]
        rows = [[(token, place, SHARED, IGNORED) for place, token in enumerate(shared)]]
        rows += [
            list(rows[0]) for _ in range(min(len(examples) - 1, sum(lengths) // (_ROW_TOKENS + _COPY_WORTH * skip)))
        ]
        for owner in sorted(range(len(examples)), key=lambda number: -lengths[number]):
            own = list(enumerate(zip(_inputs(examples[owner]), _labels(examples[owner]), strict=True)))[skip:]
            min(rows, key=len).extend((token, place, owner + 1, label) for place, (token, label) in own)
        width = -(-max(map(len, rows)) // _WIDTH_MULTIPLE) * _WIDTH_MULTIPLE
        table = torch.tensor([row + [(self._pad, 0, PADDING, IGNORED)] * (width - len(row)) for row in rows])
        parts = table.permute(2, 0, 1).contiguous()
        return dict(zip(("input_ids", "position_ids", "owners", "labels"), parts, strict=True))


def packed_mask(owners: Tensor, dtype: torch.dtype) -> Tensor:
    """[rows, 1, length, length], to be added: a token sees the shared start, and those of its own example before it."""
    sees = ((owners[:, :, None] == owners[:, None]) | (owners[:, None] == SHARED)).tril()
    return torch.zeros_like(sees, dtype=dtype).masked_fill_(~sees, torch.finfo(dtype).min)[:, None]


def _inputs(example: Example) -> list[int]:
    return [*example.prompt, *example.reply[:-1]]


def _labels(example: Example) -> list[int]:
    return [IGNORED] * (len(example.prompt) - 1) + example.reply


def _padded(rows: Sequence[Sequence[int]], fill: int) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], True, fill)
