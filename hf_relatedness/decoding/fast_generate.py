"""Greedy and beam search for the recurrent seq2seq, as a `custom_generate` function.

That model's step is so cheap that stock `generate()` spends most of its time copying and scanning scores. This loop
keeps one buffer, lets the processors change it in place, and looks for the best tokens only in the best blocks.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from transformers import MinLengthLogitsProcessor, MinNewTokensLengthLogitsProcessor, SuppressTokensLogitsProcessor

from hf_relatedness.decoding.blocked_scores import CPU_ROWS, BlockedScores
from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.errors import InputError
from hf_relatedness.pretrained import has_bfloat16

_NEVER = -1e9  # as in stock beam search


def fast_generate(
    model: Any, input_ids: Tensor, logits_processor: Any, stopping_criteria: Any, generation_config: Any, **inputs: Any
) -> Tensor:
    """For `model.generate(..., custom_generate=fast_generate)`. It gives the tokens that stock `generate()` gives."""
    if generation_config.do_sample or generation_config.return_dict_in_generate:
        raise InputError("fast_generate does greedy and beam search and returns ids; use stock generate() for the rest")
    search = _greedy if generation_config.num_beams == 1 else _beam_search
    with torch.inference_mode():
        stepper = _Stepper(model, len(input_ids), logits_processor, generation_config.num_beams, inputs)
        ids = search(stepper, input_ids.to(model.device), lambda ids: stopping_criteria(ids, None), generation_config)
    return ids.clone()  # an ordinary tensor, which the caller may edit


class _Stepper:
    def __init__(self, model: Any, rows: int, processors: Any, beams: int, inputs: dict[str, Any]) -> None:
        self._model = model
        self._processors = processors
        self._beams = beams
        self._inputs = {name: inputs.get(name) for name in ("encoder_outputs", "attention_mask")}
        self._scores = BlockedScores(rows, model.config.vocab_size, model.device)
        self._output_layer = _prepared(model.lm_head)
        self.cache: Any = None

    def scores_after(self, ids: Tensor) -> BlockedScores:
        output = self._model(
            decoder_input_ids=ids if self.cache is None else ids[:, -1:],
            cache=self.cache,
            use_cache=True,
            output_logits=False,
            output_hidden_states=True,
            **self._inputs,
        )
        self.cache, scores = output.cache, self._scores
        scores.fill(self._output_layer, output.decoder_hidden_states[-1][:, -1], as_logits=self._beams == 1)
        for processor in self._processors:
            if isinstance(processor, ReplyProcessor):
                processor.steer(ids, scores)
            elif (banned := _banned_by(processor, ids.shape[1])) is None:
                scores.replace(partial(processor, ids))
            elif len(banned):
                tokens = banned.to(ids.device).unique().expand(len(ids), -1)
                before = scores.at(tokens)
                scores.add(tokens, torch.full_like(before, -torch.inf), before)
        return scores


def _prepared(layer: Any) -> Callable[[Tensor], Tensor]:
    """The output layer with its weights laid out for oneDNN once, not at each call; on AMD, over twice as fast."""
    if type(layer) is not torch.nn.Linear or not layer.weight.is_cpu or not torch.backends.mkldnn.is_available():
        return cast(Callable[[Tensor], Tensor], layer)
    dtype = layer.weight.dtype
    if dtype != torch.float32 and not (dtype == torch.bfloat16 and has_bfloat16(layer.weight.device)):
        return layer
    weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, CPU_ROWS)
    return lambda states: torch.ops.mkldnn._linear_pointwise(states.contiguous(), weight, layer.bias, "none", [], "")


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
        _, _, token = stepper.scores_after(ids).best(torch.zeros(len(ids), 1, device=ids.device), 1)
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
        score, row, token = stepper.scores_after(ids).best(running, max(2, 1 + len(ends)) * beams)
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
