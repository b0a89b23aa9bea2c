"""How many utterances to generate together. Each step reads all the weights, however few rows it has."""

from typing import Any

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE
from hf_relatedness.runtimes.transformers.fast_generate import can_generate_fast

_SMALLEST, _LARGER = 32, (128, 64)
_CACHE_BYTES, _USUAL_TOKENS = 2**31, 200  # what a larger batch may take, with rows of this length
_RECURRENT_ROWS = 512


def usual_batch_size(model: Any, rows_each: int) -> int:
    if model.config.model_type == SEQ2SEQ_TYPE:
        return max(1, _RECURRENT_ROWS // rows_each)
    if rows_each > 1 or not can_generate_fast(model):  # then rows that have ended go on costing
        return _SMALLEST
    config = model.config.get_text_config()
    heads = config.num_attention_heads
    width = config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) / heads
    row_bytes = _USUAL_TOKENS * 2 * config.num_hidden_layers * width * model.dtype.itemsize  # keys and values
    return next((size for size in _LARGER if size * row_bytes <= _CACHE_BYTES), _SMALLEST)
