"""Greedy and beam search for the recurrent seq2seq, as a `custom_generate` function.

That model's step is so cheap that stock `generate()` spends most of its time copying and scanning scores. This loop
keeps one buffer, lets the processors change it in place, and looks for the best tokens only in the best blocks.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import MinLengthLogitsProcessor, MinNewTokensLengthLogitsProcessor, SuppressTokensLogitsProcessor

from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.errors import InputError

_BLOCK = 128  # tokens
_ROWS_AT_A_TIME = 128
_NEVER = -1e9  # as in stock beam search


def fast_generate(
    model: Any, input_ids: Tensor, logits_processor: Any, stopping_criteria: Any, generation_config: Any, **inputs: Any
) -> Tensor:
    """For `model.generate(..., custom_generate=fast_generate)`. It gives the tokens that stock `generate()` gives."""
    if generation_config.do_sample or generation_config.return_dict_in_generate:
        raise InputError("fast_generate does greedy and beam search and returns ids; use stock generate() for the rest")
    stepper = _Stepper(model, len(input_ids), logits_processor, generation_config.num_beams, inputs)
    search = _greedy if generation_config.num_beams == 1 else _beam_search
    return search(stepper, input_ids, lambda ids: stopping_criteria(ids, None), generation_config)


class _Stepper:
    def __init__(self, model: Any, rows: int, processors: Any, beams: int, inputs: dict[str, Any]) -> None:
        self._model = model
        self._processors = processors
        self._beams = beams
        self._inputs = {name: inputs.get(name) for name in ("encoder_outputs", "attention_mask")}
        self._width = model.config.vocab_size
        self._buffer = torch.empty(rows, self._width + -self._width % _BLOCK, device=model.device)
        self._buffer[:, self._width :] = -torch.inf
        self.cache: Any = None

    def best(self, ids: Tensor, count: int, history: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Score, row and token [utterances, count] of the best ways to go on. `history` [rows, 1] adds to a row."""
        scores = self._scores(ids)
        if history is None:
            history = torch.zeros_like(scores.offset)
        history = history if scores.lowered is None else history - scores.lowered
        # The best tokens can only lie in as many blocks, those with the best tokens of their own.
        blocks = self._buffer.view(-1, _BLOCK)
        per_row, utterances = len(blocks) // len(ids), len(ids) // self._beams
        tops = (blocks.amax(-1).view(len(ids), per_row) + history).view(utterances, -1)
        chosen = _highest(tops, min(count, tops.shape[1]))
        chosen += torch.arange(utterances, device=ids.device)[:, None] * tops.shape[1]
        candidates = (blocks[chosen] + history[chosen // per_row]).flatten(1)
        places = _highest(candidates, count)
        block = chosen.gather(1, places // _BLOCK)
        token = (block % per_row * _BLOCK + places % _BLOCK).clamp_(max=self._width - 1)
        return candidates.gather(1, places), block // per_row, token

    def _scores(self, ids: Tensor) -> Scores:
        output = self._model(
            decoder_input_ids=ids if self.cache is None else ids[:, -1:],
            cache=self.cache,
            use_cache=True,
            output_logits=False,
            output_hidden_states=True,
            **self._inputs,
        )
        self.cache = output.cache
        values = self._buffer[:, : self._width]
        states = output.decoder_hidden_states[-1][:, -1].contiguous()
        for logits, part in zip(values.split(_ROWS_AT_A_TIME), states.split(_ROWS_AT_A_TIME), strict=True):
            logits.copy_(self._model.lm_head(part))
        scores = Scores(values)
        if self._beams > 1:
            scores.lower(scores.total)
        for processor in self._processors:
            scores = _apply(processor, ids, scores)
        return scores


def _highest(values: Tensor, count: int) -> Tensor:
    """Of equal values, stock greedy search takes the first, which `topk` does not promise."""
    return values.argmax(-1, keepdim=True) if count == 1 else values.topk(count).indices


def _apply(processor: Any, ids: Tensor, scores: Scores) -> Scores:
    if isinstance(processor, ReplyProcessor):
        processor.steer(ids, scores)
    elif (banned := _banned_by(processor, ids.shape[1])) is not None:
        if len(banned):
            tokens = banned.to(ids.device).unique().expand(len(ids), -1)
            before = scores.at(tokens)
            scores.add(tokens, torch.full_like(before, -torch.inf), before)
    else:
        offset = scores.offset if scores.lowered is None else scores.offset + scores.lowered
        scores = Scores(scores.values.copy_(processor(ids, scores.result())), offset)
    return scores


def _banned_by(processor: Any, length: int) -> Tensor | None:
    """The tokens that a built-in processor bans, if that is all it does; it would copy every score to do so."""
    if type(processor) is SuppressTokensLogitsProcessor:
        return processor.suppress_tokens
    if type(processor) is MinLengthLogitsProcessor:
        shortest = processor.min_length
    elif type(processor) is MinNewTokensLengthLogitsProcessor:
        shortest = processor.prompt_length_to_skip + processor.min_new_tokens
    else:
        return None
    ends: Tensor = processor.eos_token_id
    return ends if length < shortest else ends[:0]


def _greedy(stepper: _Stepper, ids: Tensor, stops: Callable[[Tensor], Tensor], config: Any) -> Tensor:
    done = torch.zeros(len(ids), dtype=torch.bool, device=ids.device)
    while not done.all():
        _, _, token = stepper.best(ids, 1)
        ids = torch.cat([ids, token.masked_fill(done[:, None], config.pad_token_id)], dim=1)
        done |= stops(ids)
    return ids


def _beam_search(stepper: _Stepper, ids: Tensor, stops: Callable[[Tensor], Tensor], config: Any) -> Tensor:
    beams, start = config.num_beams, ids.shape[1]
    utterances = len(ids) // beams
    ends = torch.tensor([] if config.eos_token_id is None else config.eos_token_id).view(-1).tolist()
    running = torch.zeros(utterances, beams, device=ids.device)
    running[:, 1:] = _NEVER  # the beams begin alike
    finished, lengths = torch.full_like(running, _NEVER), torch.zeros_like(running, dtype=torch.long)
    replies = ids.view(utterances, beams, -1)
    is_open = torch.ones(utterances, 1, dtype=torch.bool, device=ids.device)
    utterance = torch.arange(utterances, device=ids.device)[:, None]
    while True:
        # Twice the beams or more, so that enough go on even if every beam could end here.
        score, row, token = stepper.best(ids, max(2, 1 + len(ends)) * beams, running.view(-1, 1))
        candidates = torch.cat([ids[row], token[..., None]], dim=-1)  # [utterances, candidates, length]
        ended = stops(candidates.flatten(0, 1)).view_as(score)
        length = candidates.shape[-1]

        counts = ended[:, :beams] & is_open
        final = (score[:, :beams] / (length - start) ** config.length_penalty).masked_fill(~counts, _NEVER)
        finished, kept = torch.cat([finished, final], dim=1).topk(beams)
        padded = torch.nn.functional.pad(replies, (0, 1), value=config.pad_token_id or next(iter(ends), 0))
        replies = torch.cat([padded, candidates[:, :beams]], dim=1)[utterance, kept]
        lengths = torch.cat([lengths, torch.full_like(lengths, length)], dim=1).gather(1, kept)

        running, kept = (score + ended * _NEVER).topk(beams)
        ids = candidates[utterance, kept].flatten(0, 1)
        stepper.cache.reorder_cache(row.gather(1, kept).flatten())

        hopes_for_length = config.early_stopping == "never" and config.length_penalty > 0
        best_possible = (
            running[:, :1] / ((config.max_length if hopes_for_length else length) - start) ** config.length_penalty
        )
        is_open &= best_possible > finished[:, -1:]
        if config.early_stopping is True:
            is_open &= finished[:, -1:] == _NEVER
        if ended.all() or not is_open.any():
            wanted = config.num_return_sequences
            return replies[:, :wanted, : int(lengths[:, :wanted].max())].flatten(0, 1)
