"""Training a model on a style's pairs, and saving it."""

import hashlib
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from transformers import set_seed

from hf_relatedness.base import terminal
from hf_relatedness.base.names import shareable
from hf_relatedness.base.outputs import is_first_process
from hf_relatedness.models.raw_logits import unwrap
from hf_relatedness.models.saved_style import SavedStyle, scale_adapter, weight_sample
from hf_relatedness.seq2seq.training.run import TrainingResult, is_mixed, run, training_arguments
from hf_relatedness.seq2seq.training.run_folder import RunFolder
from hf_relatedness.seq2seq.training.validation import held_out
from hf_relatedness.style.before_and_after import BeforeAndAfter, trial_messages, trial_replies
from hf_relatedness.style.material import Material
from hf_relatedness.style.saving import save_style
from hf_relatedness.style.settings import StyleSettings
from hf_relatedness.style.student import adapted, change_vocabulary, load_student
from hf_relatedness.style.trainer import StyleTrainer
from hf_relatedness.style.upload import save_record
from hf_relatedness.tokens.prompts import OWN_LANGUAGE, OWN_STRATEGY, OWN_SYSTEM

_CHECKPOINTS = 3  # in a run of the default form


class StyleResult(NamedTuple):
    training: TrainingResult
    words: list[str]  # added or swapped in
    comparison: BeforeAndAfter | None


class Fitting(NamedTuple):
    base: str
    language: str
    data_name: str | None
    is_frugal: bool
    merge: bool
    compare: bool
    trust_remote_code: bool
    callbacks: list[Any] | None


def fitted(job: Fitting, material: Material, settings: StyleSettings, folder: RunFolder) -> StyleResult:
    note, is_paper = terminal.note if is_first_process() else lambda _: None, settings.form == "paper"
    mixed = is_mixed(settings.mixed_precision)
    model, tokenizer = load_student(job.base, settings, mixed, job.is_frugal, job.trust_remote_code)
    own = {OWN_LANGUAGE: job.language, OWN_SYSTEM: material.stored_system, OWN_STRATEGY: None if is_paper else "greedy"}
    tokenizer.init_kwargs |= (own := {key: value for key, value in own.items() if value is not None})
    before = trial_replies(model, tokenizer, job.language) if job.compare and is_first_process() else []

    set_seed(settings.seed)
    sample, (train_pairs, valid_pairs) = weight_sample(model), held_out(material.pairs, settings.seed)
    tokenizer, words = change_vocabulary(model, tokenizer, train_pairs, settings, material.stored_system)
    tokenizer.init_kwargs |= own
    steps = math.ceil(len(train_pairs) / (settings.batch_size or 1))
    planned = settings.max_steps or (settings.epochs or 1) * steps
    arguments = training_arguments(
        folder,
        settings.batch_size or 1,
        steps if is_paper else math.ceil(planned / _CHECKPOINTS),
        max_steps=planned,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="constant" if is_paper else "linear",
        warmup_steps=0 if is_paper else 1,
        bf16=mixed and settings.method == "full",
        seed=settings.seed,
        logging_steps=max(1, planned // 40),
    )
    counts = f"{len(train_pairs):,} pairs to train on and {len(valid_pairs):,} to validate"
    note(f"{counts}; {len(words):,} new words{': ' * bool(words)}{', '.join(list(words)[:8])}")
    if settings.method == "lora":
        model = adapted(model, settings.rank, list(words.values()), job.is_frugal)
    data: dict[str, Any] = {
        "train_dataset": train_pairs,
        "eval_dataset": valid_pairs,
        "max_length": settings.max_length,
    }
    trainer = StyleTrainer(
        model, arguments, processing_class=tokenizer, system=material.trained_system, callbacks=job.callbacks, **data
    )
    after: list[str] = []

    def save(draft: Path) -> None:
        """All that is left, so that a run stopped in any of it still has its checkpoints."""
        if settings.method == "lora":
            scale_adapter(model, settings.scale or 0)
        if before:
            note("Writing a few replies.")
            after.extend(trial_replies(unwrap(model), tokenizer, job.language))
        save_style(draft, model, tokenizer, SavedStyle(job.base, sample, words), job.merge, job.trust_remote_code)
        if not is_paper:
            material.save_pairs(draft)
        shown = asdict(settings) | {"teacher": settings.teacher and shareable(settings.teacher)}
        scores = {"validation": {"perplexity": trainer.state.best_metric}}
        save_record(draft, {"data": job.data_name, "settings": shown, "scores": scores})

    digest = hashlib.sha256(json.dumps([train_pairs, valid_pairs]).encode()).hexdigest()
    description = {"model": job.base, "data": digest, "system": material.stored_system, **asdict(settings)}
    result = run(trainer, folder, description, planned, save)
    step = trainer.state.best_global_step
    note(f"Saved the style of step {step:,}, perplexity {result.perplexity:.1f}, to {folder.output}")
    comparison = BeforeAndAfter(trial_messages(job.language), before, after) if before else None
    return StyleResult(result, list(words), comparison)
