"""`Trainer`, with the batches and the loss that suit the recurrent seq2seq."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader

from hf_relatedness.seq2seq.training.encoded_pairs import EncodedPairs, LengthBuckets
from hf_relatedness.seq2seq.training.perplexity import PerplexityTrainer


class RecurrentTrainer(PerplexityTrainer):
    """Takes `EncodedPairs`."""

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

    def evaluation_batches(self, dataset: Any) -> Iterator[dict[str, Any]]:
        return map(dataset.collate, self.own_batches(dataset.lengths))
