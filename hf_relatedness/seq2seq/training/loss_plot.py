"""Training and validation loss against steps, as a picture."""

from pathlib import Path
from typing import Any

from hf_relatedness.base import plots


def plot_losses(history: list[dict[str, Any]], path: Path) -> None:
    """`history` is Trainer's `log_history`."""
    with plots.figure(path, (7, 4)) as figure:
        axes = figure.subplots()
        for key, label, style in (("loss", "training", "-"), ("eval_loss", "validation", "o-")):
            entries = [entry for entry in history if key in entry]
            axes.plot([entry["step"] for entry in entries], [entry[key] for entry in entries], style, label=label)
        best = min(entry["eval_perplexity"] for entry in history if "eval_perplexity" in entry)
        axes.set(xlabel="step", ylabel="loss (nats a token)", title=f"Best validation perplexity: {best:.4g}")
        axes.grid(alpha=0.3)
        axes.legend()
