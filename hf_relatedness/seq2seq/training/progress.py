"""What a user sees of a run: a bar with the time left, and at each validation perplexity and sample replies."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm
from transformers import TrainerCallback

from hf_relatedness.base.plots import can_plot
from hf_relatedness.base.terminal import printable
from hf_relatedness.seq2seq.training.loss_plot import plot_losses


class Progress(TrainerCallback):
    """For the main process only."""

    def __init__(self, plot: Path, samples: Callable[[Any], list[str]] | None) -> None:
        self._samples = samples
        self._plot = plot

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step:
            _say(f"Resuming at step {state.global_step:,}.")
        if not can_plot():
            _say("For a plot of the loss: pip install matplotlib")
        seconds = 0.2 if sys.stderr.isatty() else 60  # a log file wants few lines
        self._bar = tqdm(
            total=state.max_steps, initial=state.global_step, unit="step", mininterval=seconds, smoothing=0
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.update()

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if "loss" in kwargs["logs"]:
            self._bar.set_postfix(loss=f"{kwargs['logs']['loss']:.2f}", refresh=False)

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        model, perplexity = kwargs["model"], kwargs["metrics"]["eval_perplexity"]
        best = " (best so far)" if state.best_metric is None or perplexity < state.best_metric else ""
        epoch = f", epoch {state.epoch:.1f}" if state.num_train_epochs > 1 else ""
        lines = [f"step {state.global_step:,}{epoch}: validation perplexity {perplexity:.4g}{best}"]
        _say("\n".join(lines + (self._samples(model) if self._samples else [])))
        if can_plot():
            plot_losses(state.log_history, self._plot)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._bar.close()
        if state.global_step < state.max_steps:
            _say("Stopped early: validation perplexity no longer improves.")


def _say(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)
