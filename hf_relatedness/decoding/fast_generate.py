"""A decoding loop for `custom_generate` that does less than the stock one for the same result.

It runs equal prompts and a shared beginning once, drops a row from the model as soon as it has ended, copies neither
the cache nor the scores at each step, and looks for the best tokens only in the best blocks of them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hf_relatedness.decoding.beam_search import beam_search
from hf_relatedness.decoding.sampling import Sampler
from hf_relatedness.decoding.stepper import Stepper
from hf_relatedness.defaults import SEQ2SEQ_TYPE
from hf_relatedness.errors import InputError
from hf_relatedness.key_values import attends_freely
from hf_relatedness.model_rows import CausalRows, ModelRows, PromptMemory, Seq2SeqRows
from hf_relatedness.quick_linear import quick_linear

_SEQ2SEQ_TYPES = {SEQ2SEQ_TYPE, "t5", "mt5"}
_OTHER_INPUTS = ("inputs_embeds", "token_type_ids", "pixel_values", "decoder_attention_mask")


def can_generate_fast(model: Any) -> bool:
    if not isinstance(model, PreTrainedModel):
        return False
    settings = model.generation_config
    is_usual = not settings.cache_implementation and settings.use_cache is not False
    return is_usual and (model.config.model_type in _SEQ2SEQ_TYPES or attends_freely(model))


def fast_generate(
    model: Any,
    input_ids: Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    prompt_memory: PromptMemory | None = None,
    **inputs: Any,
) -> Tensor:
    """For `model.generate(..., custom_generate=fast_generate)`, on text, with our seq2seq, T5, or a decoder-only
    model of full attention. It gives the tokens of stock `generate()`, or samples from the same distribution.
    """
    if generation_config.return_dict_in_generate or any(inputs.get(name) is not None for name in _OTHER_INPUTS):
        raise InputError("fast_generate takes ids and returns ids; use stock generate() for the rest")
    if not can_generate_fast(model):
        raise InputError("fast_generate cannot run this model or its cache; use stock generate()")

    def stops(ids: Tensor) -> Tensor:
        return stopping_criteria(ids, None)  # type: ignore[no-any-return]

    processors, has_beams, ids = list(logits_processor), generation_config.num_beams > 1, input_ids.to(model.device)
    sampler = Sampler.taken_from(processors) if generation_config.do_sample and not has_beams else None
    with torch.inference_mode(), quick_linear(model):
        stepper = Stepper(_started(model, ids, inputs, prompt_memory), processors, as_logits=not has_beams)
        if has_beams:
            ids = beam_search(stepper, ids, stops, generation_config)
        else:
            ids = _token_by_token(stepper, ids, stops, sampler, int(generation_config._pad_token_tensor or 0))
    return ids.clone()  # an ordinary tensor, which the caller may edit


def _started(model: Any, ids: Tensor, inputs: dict[str, Any], memory: PromptMemory | None) -> ModelRows:
    mask = inputs.get("attention_mask")
    if model.config.is_encoder_decoder:
        return Seq2SeqRows(model, ids.tolist(), inputs["encoder_outputs"], mask)
    marked = ids if mask is None else ids.masked_fill(mask.to(ids.device) == 0, -1)
    return CausalRows(model, [[token for token in row if token >= 0] for row in marked.tolist()], memory)


def _token_by_token(
    stepper: Stepper, ids: Tensor, stops: Callable[[Tensor], Tensor], sampler: Sampler | None, pad: int
) -> Tensor:
    live = torch.arange(len(ids), device=ids.device)  # for each of the model's rows, its row of `ids`
    while True:
        scores = stepper.scores_after(ids, live if len(live) < len(ids) else None)
        tokens = sampler.draw(scores.values[live]) if sampler else scores.top[live]
        ids = torch.nn.functional.pad(ids, (0, 1), value=pad)
        ids[live, -1:] = tokens
        ended = stops(ids)[live].tolist()
        if all(ended):
            return ids
        if any(ended):
            kept = torch.tensor(_with_gaps_filled(ended), device=ids.device)
            stepper.rows.keep(kept)
            live, tokens = live[kept], tokens[kept]
        stepper.rows.advance(tokens)


def _with_gaps_filled(ended: list[bool]) -> list[int]:
    """The rows that go on. The last ones take the places of those that have ended, so that few are moved."""
    going = [row for row, has_ended in enumerate(ended) if not has_ended]
    return [going.pop() if ended[place] else place for place in range(len(going))]
