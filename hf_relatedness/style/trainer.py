"""`Trainer` for pairs of an utterance and a speaker's response."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import TrainingArguments

from hf_relatedness.data.dialogue import PairSource, read_pairs
from hf_relatedness.models.raw_logits import unwrap
from hf_relatedness.seq2seq.modeling_recurrent import IGNORED, RecurrentSeq2SeqForConditionalGeneration
from hf_relatedness.seq2seq.training.perplexity import PerplexityTrainer
from hf_relatedness.style.examples import Collator, Example, encode, packed_mask
from hf_relatedness.style.token_rows import token_rows_by_hook
from hf_relatedness.tokens.prompts import ModelTraits, Prompter


class StyleTrainer(PerplexityTrainer):
    """Trains a causal or encoder-decoder model, whole or wrapped by peft, on the responses only.

    The data sets are (utterance, response) pairs, or records or a file of them. They get the prompt that
    `Responder` would give them. Other arguments are `Trainer`'s.

    Args:
        system: the system prompt. None is the default one, and "" is none.
        max_length: tokens read of an utterance, which keeps its end, and of a response, which keeps whole sentences.
    """

    def __init__(
        self,
        model: Any,
        args: TrainingArguments | None = None,
        *,
        train_dataset: PairSource | None = None,
        eval_dataset: PairSource | None = None,
        processing_class: Any,
        system: str | None = None,
        max_length: int = 64,
        **options: Any,
    ) -> None:
        self._prompter = Prompter(ModelTraits.of(unwrap(model)), processing_class, system, max_length)
        self._max_length = max_length
        super().__init__(
            model,
            args,
            data_collator=Collator(unwrap(model), processing_class.pad_token_id or 0),
            train_dataset=None if train_dataset is None else self._encoded(train_dataset),
            eval_dataset=None if eval_dataset is None else self._encoded(eval_dataset),
            processing_class=processing_class,
            **options,
        )
        self.args.remove_unused_columns = False
        self.model_accepts_loss_kwargs, self._loss_shifts_labels = True, False  # so that a batch's labels are counted

    def train(self, *args: Any, **kwargs: Any) -> Any:
        with token_rows_by_hook(unwrap(self.model)):
            return super().train(*args, **kwargs)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        """peft would store all of a resized embedding matrix with an adapter that holds its new rows anyway."""
        model: Any = self.model
        if not (
            hasattr(model, "active_peft_config") and getattr(model.active_peft_config, "trainable_token_indices", None)
        ):
            return super()._save(output_dir, state_dict)
        model.save_pretrained = partial(model.save_pretrained, save_embedding_layers=False)
        try:
            return super()._save(output_dir, state_dict)
        finally:
            del model.save_pretrained

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        nats = self.summed_loss(model, inputs)
        if num_items_in_batch is None:
            loss = nats / (inputs["labels"] != IGNORED).sum()
        else:  # the count is then of all processes, whose gradients are averaged
            loss = nats / num_items_in_batch * (self.args.world_size if self.args.average_tokens_across_devices else 1)
        return (loss, {}) if return_outputs else loss

    def summed_loss(self, model: Any, batch: dict[str, Any]) -> Tensor:
        inner = unwrap(model)
        if isinstance(inner, RecurrentSeq2SeqForConditionalGeneration):
            return super().summed_loss(model, batch)
        inputs = {name: part for name, part in batch.items() if name not in ("labels", "owners")}
        if "owners" in batch:
            inputs["attention_mask"] = packed_mask(batch["owners"], inner.dtype)
        counted = batch["labels"] != IGNORED
        # The output layer is spared the prompt and the padding.
        with inner.get_output_embeddings().register_forward_pre_hook(lambda _, given: given[0][counted][None]):
            logits = model(**inputs, use_cache=False).logits[0]
        return torch.nn.functional.cross_entropy(logits.float(), batch["labels"][counted], reduction="sum")

    def evaluation_batches(self, dataset: Any) -> Iterator[dict[str, Any]]:
        examples: Any = dataset if dataset is self.eval_dataset else self._encoded(dataset)
        lengths = [len(prompt) + len(reply) for prompt, reply in examples]
        return (self.data_collator([examples[row] for row in rows]) for rows in self.own_batches(lengths))

    def _encoded(self, pairs: PairSource) -> Sequence[Example]:
        return encode(list(read_pairs(pairs)), self._prompter, self._max_length)
