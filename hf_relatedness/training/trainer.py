"""`Trainer`, with the batches, the loss and the measure that suit the recurrent seq2seq."""

from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import Trainer

from hf_relatedness.seq2seq.modeling_recurrent import IGNORED
from hf_relatedness.training.encoded_pairs import EncodedPairs, LengthBuckets


class RecurrentTrainer(Trainer):
    """Takes `EncodedPairs`. `eval_loss` is the mean over all tokens, and `eval_perplexity` its exponential."""

    train_dataset: EncodedPairs
    _embedding_grad: torch.Tensor | None = None

    def get_train_dataloader(self) -> DataLoader[Any]:
        pairs, size = self.train_dataset, self.args.train_batch_size
        whole_batch = size * self.args.world_size * self.args.gradient_accumulation_steps
        order = LengthBuckets(pairs.lengths, whole_batch, self.args.seed)
        loader: DataLoader[Any] = self.accelerator.prepare(
            DataLoader(pairs, size, sampler=order, collate_fn=pairs.collate)
        )
        return loader

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Any:
        # The embeddings are most of the model, and a batch touches few of them. On a CPU, adding those rows to one
        # gradient that is kept beats paging in two dense ones at each step.
        embeddings = self.accelerator.unwrap_model(model).get_input_embeddings()
        weight = embeddings.weight
        embeddings.sparse = weight.is_cpu and weight.requires_grad
        if embeddings.sparse and weight.grad is None:
            if self._embedding_grad is None:
                self._embedding_grad = torch.empty_like(weight)
            weight.grad = self._embedding_grad.zero_()
        try:
            return super().training_step(model, inputs, num_items_in_batch)
        finally:
            embeddings.sparse = False

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return super().compute_loss(model, {**inputs, "output_logits": False}, *args, **kwargs)

    @torch.no_grad()
    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        """Trainer's own loop would average the batches' means, which is no perplexity where lengths differ."""
        pairs: Any = self.eval_dataset if eval_dataset is None else eval_dataset
        model: Any = self.model
        model.eval()
        order = np.argsort(pairs.lengths, kind="stable")[self.args.process_index :: self.args.world_size]
        totals = torch.zeros(2, device=self.args.device)  # nats and tokens
        for start in range(0, len(order), self.args.eval_batch_size):
            batch = self._prepare_inputs(pairs.collate(order[start : start + self.args.eval_batch_size]))
            totals[0] += model(**batch, output_logits=False, num_items_in_batch=1).loss
            totals[1] += (batch["labels"] != IGNORED).sum()
        nats, tokens = self.accelerator.reduce(totals, "sum")
        loss = (nats / tokens).nan_to_num(torch.inf)
        metrics = {f"{metric_key_prefix}_loss": loss.item(), f"{metric_key_prefix}_perplexity": loss.exp().item()}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics
