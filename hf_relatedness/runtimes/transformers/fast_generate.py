"""A decoding loop for `custom_generate` that does less than the stock one for the same result.

It runs equal prompts and a shared beginning once, drops a row from the model as soon as it has ended, and lets the
steering change the scores in place.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import MinLengthLogitsProcessor as MinLength
from transformers import MinNewTokensLengthLogitsProcessor as MinNewTokens
from transformers import PreTrainedModel, SuppressTokensLogitsProcessor

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE
from hf_relatedness.base.errors import InputError
from hf_relatedness.decoding.processor import BatchScores
from hf_relatedness.models.inputs import attends_freely
from hf_relatedness.models.rows import CausalRows, ModelRows, PromptCache, Seq2SeqRows
from hf_relatedness.runtimes.transformers.beam_search import beam_search
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor
from hf_relatedness.runtimes.transformers.sampling import Sampler, best_tokens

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
    prompt_cache: PromptCache | None = None,
    **inputs: Any,
) -> Tensor:
    """For `model.generate(..., custom_generate=fast_generate)`, on text, with our seq2seq, T5, or a decoder-only
    model of full attention. It gives the tokens of stock `generate()`, or samples from the same distribution.
    """
    config, processors, ids = generation_config, list(logits_processor), input_ids.to(model.device)
    if config.return_dict_in_generate or any(inputs.get(name) is not None for name in _OTHER_INPUTS):
        raise InputError("fast_generate takes ids and returns ids; use stock generate() for the rest")
    if not can_generate_fast(model):
        raise InputError("fast_generate cannot run this model or its cache; use stock generate()")

    stops, process = partial(stopping_criteria, scores=None), partial(_process, processors)
    ends = torch.tensor([] if config.eos_token_id is None else config.eos_token_id).view(-1).tolist()
    with torch.inference_mode():
        rows = _started(model, ids, inputs, prompt_cache)
        if config.num_beams > 1:
            ids = beam_search(rows, ids, process, stops, config, ends)
        else:
            choose = Sampler.taken_from(processors).draw if config.do_sample else best_tokens
            pad = next(token for token in (config.pad_token_id, *ends, 0) if token is not None)
            ids = _token_by_token(rows, ids, process, stops, choose, pad)
    return ids.clone()  # an ordinary tensor, which the caller may edit


def _started(model: Any, ids: Tensor, inputs: dict[str, Any], cache: PromptCache | None) -> ModelRows:
    mask = inputs.get("attention_mask")
    if model.config.is_encoder_decoder:
        return Seq2SeqRows(model, ids.tolist(), inputs["encoder_outputs"], mask)
    marked = ids if mask is None else ids.masked_fill(mask.to(ids.device) == 0, -1)
    return CausalRows(model, [[token for token in row if token >= 0] for row in marked.tolist()], cache)


def _token_by_token(
    rows: ModelRows, ids: Tensor, process: Callable[..., None], stops: Callable[[Tensor], Tensor], choose: Any, pad: int
) -> Tensor:
    live = list(range(len(ids)))  # for each of the model's rows, its row of `ids`
    while True:
        process(ids, scores := BatchScores(rows.logits.float(), rows=live))
        ids = torch.nn.functional.pad(ids, (0, 1), value=pad)
        ids[live, -1] = choose(scores.values)
        ended = stops(ids).tolist()
        if not (going := [place for place, row in enumerate(live) if not ended[row]]):
            return ids
        if len(going) < len(live):
            rows.keep(torch.tensor(going, device=ids.device))
            live = [live[place] for place in going]
        rows.advance(ids[live, -1:])


def _process(processors: list[Any], ids: Tensor, scores: BatchScores) -> None:
    """In place. Others' processors get every row, as they expect; a stock one that only bans would copy all of them."""
    values = scores.values
    for processor in processors:
        if isinstance(processor, PlanProcessor):
            processor.steer(ids, scores)
        elif type(processor) is SuppressTokensLogitsProcessor:
            values[:, processor.suppress_tokens[processor.suppress_tokens < values.shape[1]]] = -torch.inf
        elif type(processor) is MinLength or type(processor) is MinNewTokens:
            if processor(ids[:1], torch.zeros_like(values[:1])).isinf().any():
                values[:, processor.eos_token_id] = -torch.inf
        elif scores.rows is None or len(scores.rows) == len(ids):
            values.copy_(processor(ids, values))
        else:
            live = torch.tensor(scores.rows, device=values.device)
            values.copy_(processor(ids, values.new_zeros(len(ids), values.shape[1]).index_copy_(0, live, values))[live])
