"""A peft LoRA adapter that also trains the rows of added tokens."""

from collections.abc import Sequence
from typing import Any

from peft import LoraConfig, get_peft_model
from transformers.pytorch_utils import Conv1D

from hf_relatedness.models.added_words.rows import input_layers, is_tied


def with_lora(model: Any, rank: int = 16, tokens: Sequence[int] = (), first_layer: int = 0) -> Any:
    """`model` wrapped for training the rows of `tokens`, and every linear layer from the block `first_layer` up."""
    inputs = list(input_layers(model))
    rows = {name: list(tokens) for name in inputs[: 1 if is_tied(model) else None]}
    if not is_tied(model):
        # peft ties the layers by the config, which is wrong for flan-t5, unless their lists of rows differ.
        head = next(name for name, layer in model.named_modules() if layer is model.get_output_embeddings())
        rows[head] = [*tokens, 0]
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM",
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        exclude_modules=rf".*layers\.({'|'.join(map(str, range(first_layer)))})\..*" if first_layer else None,
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in model.modules()),
        trainable_token_indices=rows if tokens else None,
    )
    adapted = get_peft_model(model, config)
    if tokens:  # the input layers are one tensor, and must stay one to be merged
        first, *others = (model.get_submodule(name).token_adapter.trainable_tokens_delta for name in inputs)
        for other in others:
            other.update(first)
    return adapted
