"""From a speaker's lines, a card or a description to a style folder."""

import gc
import hashlib
import json
import math
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from transformers import set_seed

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import Name, shareable
from hf_relatedness.base.outputs import is_first_process
from hf_relatedness.base.versioned import read_object
from hf_relatedness.data.character_card import CharacterCard, read_card
from hf_relatedness.data.dialogue import PairSource, public_name
from hf_relatedness.data.speaker import Speech, read_speaker
from hf_relatedness.models.loading import launched_device, load_config
from hf_relatedness.models.raw_logits import unwrap
from hf_relatedness.models.saved_style import FILE_NAME, FORMAT, SavedStyle, scale_adapter, weight_sample
from hf_relatedness.replying.default_model import default_model
from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.training.run import TrainingResult, is_mixed, run, training_arguments
from hf_relatedness.seq2seq.training.run_folder import RunFolder, run_folder
from hf_relatedness.seq2seq.training.validation import held_out
from hf_relatedness.style.before_and_after import BeforeAndAfter, trial_messages, trial_replies
from hf_relatedness.style.character import Character
from hf_relatedness.style.material import Material, from_corpus, from_earlier, from_teacher
from hf_relatedness.style.saving import save_style
from hf_relatedness.style.settings import StyleSettings
from hf_relatedness.style.student import adapted, change_vocabulary, load_student
from hf_relatedness.style.trainer import StyleTrainer
from hf_relatedness.style.upload import save_record
from hf_relatedness.text.lexicon import corpus_language
from hf_relatedness.tokens.prompts import OWN_LANGUAGE, OWN_STRATEGY, OWN_SYSTEM, ModelTraits

_CHECKPOINTS = 3  # in a run of the default form


class StyleResult(NamedTuple):
    training: TrainingResult
    words: list[str]  # added or swapped in
    comparison: BeforeAndAfter | None


def train_style(
    model: Name | None,
    corpus: PairSource | Speech | None,
    output: Name,
    settings: StyleSettings | None = None,
    *,
    speaker: str | None = None,
    card: Name | CharacterCard | None = None,
    describe: str | None = None,
    name: str | None = None,
    pairs: PairSource | None = None,
    system: str | None = None,
    language: str | None = None,
    data_name: str | None = None,
    merge: bool = True,
    compare: bool = True,
    overwrite: bool = False,
    trust_remote_code: bool = False,
    callbacks: list[Any] | None = None,
) -> StyleResult:
    """Teach `model` a character's voice, and save the checkpoint of lowest validation perplexity in `output`.

    The same call after a kill goes on where it stopped. It also runs under `accelerate launch`.

    Args:
        corpus: dialogue, or only the speaker's lines. It may be None beside a card, a description or pairs.
        name: the character's, by default from the card, the speaker or the description; "" is none.
        pairs: to train on as they are, in place of the teacher's; a style's folder has its own.
        system: the system prompt to train and reply under, before any facts of the character's.
        data_name: for the style's card; by default that of the corpus's file.
        merge: whether a LoRA style is also saved as a whole model.
        compare: whether to end with replies from before and after.
    """
    settings = settings or StyleSettings()
    base = os.fspath(model or default_model(None, None, settings.form == "paper").partition(":")[0])
    base = str(Path(base).resolve()) if Path(base).is_dir() else base
    if Path(output).resolve() == Path(base):
        raise InputError(f"{output} is the base model; choose another folder")
    if settings.form == "paper" and (corpus is None or any(own is not None for own in (card, describe, name, pairs))):
        raise InputError("the paper's form takes a corpus, and no card, description, name or pairs")
    with run_folder(Path(output), overwrite, "a style", _is_style) as folder:
        speech = corpus if isinstance(corpus, Speech | None) else read_speaker(corpus, speaker)
        card = card if isinstance(card, CharacterCard | None) else read_card(Path(card))
        character = Character.of(speech, card, describe, name)
        if not (character.lines or character.facts or pairs is not None):
            raise InputError("a style needs a corpus, a card or a description")
        config = load_config(base, trust_remote_code)
        is_recurrent = isinstance(config, RecurrentSeq2SeqConfig)
        is_frugal = launched_device().type == "cpu" and not ModelTraits.from_config(config).is_small
        is_frugal &= settings.form == "default"
        made = None if pairs is None else read_speaker(pairs)
        language = language or corpus_language([*character.lines, *character.facts, *(made.lines if made else ())])
        settings = settings.filled(len(character.lines), is_recurrent, language, is_frugal)
        if speech and settings.form == "paper":
            material = from_corpus(speech, system)
        elif made:
            material = from_earlier(made.pairs, character, language, system)
        else:
            material = from_teacher(character, language, system, settings, folder.checkpoints, trust_remote_code)
            settings = replace(settings, drafts=settings.draft_count, teacher=material.teacher)
            gc.collect()  # the teacher's memory
        if data_name is None and not isinstance(corpus, Speech | None):
            data_name = public_name(corpus)
        job = _Job(base, language, data_name, is_frugal, merge, compare, trust_remote_code, callbacks)
        return _trained(job, material, settings, folder)


class _Job(NamedTuple):
    base: str
    language: str
    data_name: str | None
    is_frugal: bool
    merge: bool
    compare: bool
    trust_remote_code: bool
    callbacks: list[Any] | None


def _trained(job: _Job, material: Material, settings: StyleSettings, folder: RunFolder) -> StyleResult:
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


def _is_style(folder: Path) -> bool:
    return read_object(folder / FILE_NAME).get("format") == FORMAT
