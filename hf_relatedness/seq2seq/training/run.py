"""A run of `Trainer` that can be stopped at any time, and that ends with its best checkpoint saved."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import PrinterCallback, TrainerState, TrainingArguments

from hf_relatedness.base.errors import InputError
from hf_relatedness.models.loading import has_bfloat16, launched_device
from hf_relatedness.seq2seq.training.progress import Progress
from hf_relatedness.seq2seq.training.run_folder import RunFolder

_DIVERGED = 100  # times the perplexity of guessing evenly


class TrainingResult(NamedTuple):
    perplexity: float  # of the saved model, on the validation pairs
    steps: int
    history: list[dict[str, Any]]  # Trainer's log


def is_mixed(wanted: bool | None) -> bool:
    """Whether to compute in bfloat16: as asked, or else where the hardware has it."""
    return has_bfloat16(launched_device()) if wanted is None else wanted


def training_arguments(folder: RunFolder, batch_size: int, interval: int, **own: Any) -> TrainingArguments:
    """`batch_size` is over all processes. Validation and a checkpoint come every `interval` steps."""
    arguments = TrainingArguments(
        output_dir=str(folder.checkpoints),
        optim="adamw_torch_fused",  # with no weight decay, this is Adam
        use_cpu=launched_device() == torch.device("cpu"),
        eval_strategy="steps",
        eval_steps=interval,
        save_steps=interval,
        per_device_eval_batch_size=batch_size,
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model="perplexity",
        greater_is_better=False,
        restore_callback_states_from_checkpoint=True,
        ddp_find_unused_parameters=False,
        use_cache=True,  # Trainer writes this into the saved config
        disable_tqdm=True,
        report_to="none",
        **own,
    )
    if batch_size % arguments.world_size:
        raise InputError(f"a batch of {batch_size} does not divide among {arguments.world_size} processes")
    arguments.per_device_train_batch_size = batch_size // arguments.world_size
    return arguments


def run(
    trainer: Any,
    folder: RunFolder,
    description: dict[str, Any],
    planned_steps: int,
    save: Callable[[Path], object],
    samples: Callable[[Any], list[str]] | None = None,
) -> TrainingResult:
    """`description` is what a resumed run must share with the stopped one. `samples` are shown at each validation."""
    is_main = trainer.args.process_index == 0
    with trainer.args.main_process_first(local=False):
        if is_main:
            folder.begin(description)
            trainer.add_callback(Progress(folder.plot, samples))
    trainer.remove_callback(PrinterCallback)
    checkpoint = folder.last_checkpoint()
    if checkpoint and (state := _final_state(checkpoint, planned_steps)):
        state.best_model_checkpoint = str(folder.checkpoints / f"checkpoint-{state.best_global_step}")
        trainer.state = state
        trainer._load_best_model()
    else:
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)

    state = trainer.state
    perplexity = math.inf if state.best_metric is None else state.best_metric
    diverged = not perplexity < _DIVERGED * trainer.model.config.get_text_config().vocab_size
    trainer.accelerator.wait_for_everyone()
    if is_main and diverged:
        folder.drop_checkpoints()
    elif is_main:
        folder.finish(save)
    trainer.accelerator.wait_for_everyone()
    if diverged:
        raise InputError("training diverged; lower the learning rate")
    return TrainingResult(perplexity, state.global_step, state.log_history)


def _final_state(checkpoint: Path, planned_steps: int) -> Any:
    """Trainer's state, if the run was stopped after its last step; Trainer itself would take more."""
    state = TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
    was_to_stop = state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]
    stopped_early = was_to_stop and state.global_step < state.max_steps
    return state if stopped_early or state.global_step >= planned_steps else None
