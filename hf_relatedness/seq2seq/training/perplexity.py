"""`Trainer`, validating by perplexity."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from transformers import Trainer

from hf_relatedness.seq2seq.modeling_recurrent import IGNORED


class PerplexityTrainer(Trainer):
    """`eval_loss` is the mean over all tokens, and `eval_perplexity` its exponential."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # Several GPUs are for `accelerate launch`. DataParallel would split a batch under our hooks and losses.
        self.args._n_gpu = min(1, self.args.n_gpu)
        self._train_batch_size = self.args.train_batch_size

    @torch.no_grad()
    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        """Trainer's own loop would average the batches' means, which is no perplexity where lengths differ."""
        model: Any = self.model
        model.eval()
        totals = torch.zeros(2, device=self.args.device)  # nats and tokens
        for batch in self.evaluation_batches(self.eval_dataset if eval_dataset is None else eval_dataset):
            totals[0] += self.summed_loss(model, self._prepare_inputs(batch))
            totals[1] += int((batch["labels"] != IGNORED).sum())
        nats, tokens = self.accelerator.reduce(totals, "sum")
        loss = (nats / tokens).nan_to_num(torch.inf)
        metrics = {f"{metric_key_prefix}_loss": loss.item(), f"{metric_key_prefix}_perplexity": loss.exp().item()}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def summed_loss(self, model: Any, batch: dict[str, Any]) -> Tensor:
        """Of the recurrent seq2seq."""
        loss: Tensor = model(**batch, output_logits=False, num_items_in_batch=1).loss
        return loss

    def evaluation_batches(self, dataset: Any) -> Iterator[dict[str, Any]]:
        raise NotImplementedError

    def own_batches(self, lengths: ArrayLike) -> list[NDArray[np.intp]]:
        """This process's share of the rows, in batches of like length."""
        order = np.argsort(lengths, kind="stable")[self.args.process_index :: self.args.world_size]
        size = self.args.eval_batch_size
        return [order[start : start + size] for start in range(0, len(order), size)]
