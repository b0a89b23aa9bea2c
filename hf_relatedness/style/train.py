"""From a speaker's lines to a style folder."""

import hashlib
import json
import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import set_seed

from hf_relatedness.base import terminal
from hf_relatedness.base.defaults import SMALL_MODEL
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import Name
from hf_relatedness.base.versioned import read_object
from hf_relatedness.data.dialogue import PairSource, public_name
from hf_relatedness.data.speaker import read_speaker
from hf_relatedness.data.turns import Pairs
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.loading import Indexes, load_index
from hf_relatedness.models.added_words.change import add_words, swap_words
from hf_relatedness.models.added_words.choice import has_whole_words
from hf_relatedness.models.added_words.rows import is_tied, row_count
from hf_relatedness.models.loading import launched_device, load_config, load_generator
from hf_relatedness.models.saved_style import FILE_NAME, FORMAT, SavedStyle, weight_sample
from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.training.run import TrainingResult, is_mixed, run, training_arguments
from hf_relatedness.seq2seq.training.run_folder import run_folder
from hf_relatedness.seq2seq.training.validation import held_out
from hf_relatedness.style.before_and_after import BeforeAndAfter, before_and_after, split_small_talk
from hf_relatedness.style.catchphrases import thinned
from hf_relatedness.style.cues import Cues
from hf_relatedness.style.examples import opening
from hf_relatedness.style.lora import with_lora
from hf_relatedness.style.saving import save_style
from hf_relatedness.style.settings import StyleSettings
from hf_relatedness.style.trainer import StyleTrainer
from hf_relatedness.style.upload import save_record
from hf_relatedness.text.lexicon import corpus_language
from hf_relatedness.tokens.prompts import OWN_LANGUAGE, OWN_STRATEGY, OWN_SYSTEM, ModelTraits, Prompter

_FEWEST_LINES = 10
_FEWEST_USES = 3  # a word that the model can already spell needs this many to learn a token of its own
_VALIDATIONS, _LONGEST_INTERVAL = 4, 200  # in a run with cues; and steps


class StyleResult(NamedTuple):
    training: TrainingResult
    words: list[str]  # added or swapped in
    comparison: BeforeAndAfter | None


def train_style(
    model: Name | None,
    corpus: PairSource,
    output: Name,
    settings: StyleSettings | None = None,
    *,
    speaker: str | None = None,
    index: Indexes = None,
    system: str | None = None,
    language: str | None = None,
    data_name: str | None = None,
    merge: bool = True,
    compare: bool = True,
    overwrite: bool = False,
    trust_remote_code: bool = False,
    callbacks: list[Any] | None = None,
) -> StyleResult:
    """Fine-tune `model` on what a speaker says, and save the checkpoint of lowest validation perplexity in `output`.

    The same call after a kill goes on from the last checkpoint. It also runs under `accelerate launch`.

    Args:
        corpus: dialogue, or only the speaker's lines.
        index: for the cues and the comparison; by default the default one.
        system: the system prompt to train under, which the style then replies under.
        data_name: for the style's card; by default that of the corpus's file.
        merge: whether a LoRA style is also saved as a whole model.
        compare: whether to end with replies from before and after, and their scores.
    """
    name = os.fspath(model or SMALL_MODEL)
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    if Path(output).resolve() == Path(name):
        raise InputError(f"{output} is the base model; choose another folder")
    with run_folder(Path(output), overwrite, "a style", _is_style) as folder:
        speech = read_speaker(corpus, speaker)
        settings = settings or StyleSettings()
        pairs = speech.pairs if settings.form == "paper" else thinned(speech.pairs)
        if len(pairs) < _FEWEST_LINES:
            raise InputError(
                f"a style needs {_FEWEST_LINES} different lines, and better a few hundred; found {len(pairs)}"
            )
        is_recurrent = isinstance(load_config(name, trust_remote_code), RecurrentSeq2SeqConfig)
        language = language or corpus_language(speech.lines)
        settings = settings.filled(len(pairs), is_recurrent, language)
        if not (settings.cues or any(utterance for utterance, _ in pairs)):
            raise InputError("with only the speaker's lines there is nothing to reply to; give pairs, or use cues")
        if settings.cues or compare:
            index = load_index(index, language, False, _default_index)

        set_seed(settings.seed)
        device, mixed = launched_device(), is_mixed(settings.mixed_precision)
        dtype = torch.bfloat16 if mixed and settings.method == "lora" else torch.float32  # frozen weights need no more
        styled, tokenizer = load_generator(name, device, dtype, trust_remote_code)
        sample = weight_sample(styled)
        train_pairs, valid_pairs = held_out(pairs, settings.seed)
        tokenizer, words = _change_vocabulary(styled, tokenizer, train_pairs, settings)
        tokenizer.init_kwargs[OWN_LANGUAGE] = language
        if system is not None:
            tokenizer.init_kwargs[OWN_SYSTEM] = system
        if settings.form == "default":
            tokenizer.init_kwargs[OWN_STRATEGY] = "varied" if is_recurrent else "varied-antilm"

        counts = f"{len(train_pairs):,} lines to train on and {len(valid_pairs):,} to validate"
        epochs, max_length, batch_size = settings.epochs or 1, settings.max_length or 1, settings.batch_size or 1
        if settings.cues and isinstance(index, RelatednessIndex):
            prompter = Prompter(ModelTraits.of(styled), tokenizer, None, max_length)
            cues = Cues(index, split_small_talk(index.language)[0], settings.seed)
            valid_pairs, train_pairs = (
                cues.pairs([(said, opening(line, prompter, max_length)[0]) for said, line in own], rounds)
                for own, rounds in ((valid_pairs, 2), (train_pairs, epochs))
            )
            epochs = 1
        steps = math.ceil(len(train_pairs) / batch_size)
        planned = settings.max_steps or epochs * steps
        arguments = training_arguments(
            folder,
            batch_size,
            min(_LONGEST_INTERVAL, math.ceil(planned / _VALIDATIONS)) if settings.cues else steps,
            max_steps=planned,
            learning_rate=settings.learning_rate,
            lr_scheduler_type="constant" if settings.form == "paper" else "linear",
            warmup_steps=0 if settings.form == "paper" else 3,
            bf16=mixed and settings.method == "full",
            seed=settings.seed,
            logging_steps=max(1, planned // 40),
        )
        note = terminal.note if arguments.process_index == 0 else lambda _: None
        note(f"{counts}; {len(words):,} new words{': ' * bool(words)}{', '.join(list(words)[:8])}")
        if settings.method == "lora":
            styled = with_lora(styled, settings.rank, list(words.values()))
        data: dict[str, Any] = {"train_dataset": train_pairs, "eval_dataset": valid_pairs, "max_length": max_length}
        trainer = StyleTrainer(styled, arguments, processing_class=tokenizer, callbacks=callbacks, **data)

        digest = hashlib.sha256(json.dumps([train_pairs, valid_pairs]).encode()).hexdigest()
        description = {"model": name, "data": digest, "system": system, **asdict(settings)}
        style = SavedStyle(name, sample, words)
        result = run(
            trainer,
            folder,
            description,
            planned,
            lambda draft: save_style(draft, styled, tokenizer, style, settings.scale or 0, merge, trust_remote_code),
        )
        step = trainer.state.best_global_step
        note(f"Saved the style of step {step:,}, perplexity {result.perplexity:.1f}, to {output}")
        comparison = None
        if compare and arguments.process_index == 0 and isinstance(index, RelatednessIndex):
            note("Comparing replies from before and after.")
            base = load_generator(name, device, dtype, trust_remote_code)
            comparison = before_and_after(base, folder.output, speech.lines, index, system)
        if arguments.process_index == 0:
            scores = {"validation": {"perplexity": result.perplexity}} | (
                comparison.report.scores if comparison else {}
            )
            record = {"data": data_name or public_name(corpus), "settings": asdict(settings), "scores": scores}
            save_record(folder.output, record)
        return StyleResult(result, list(words), comparison)


def _is_style(folder: Path) -> bool:
    return read_object(folder / FILE_NAME).get("format") == FORMAT


def _default_index(language: str) -> RelatednessIndex:
    return RelatednessIndex.from_encoder(language=language, device=launched_device())


def _change_vocabulary(model: Any, tokenizer: Any, pairs: Pairs, settings: StyleSettings) -> tuple[Any, dict[str, int]]:
    count, is_paper = settings.words or 0, settings.form == "paper"
    if not (count and hasattr(tokenizer, "backend_tokenizer")):  # without one, a tokenizer cannot be added to
        return tokenizer, {}
    texts = [text for pair in pairs for text in pair[0 if is_paper else 1 :]]
    if settings.swap:
        return swap_words(model, tokenizer, texts, count)
    if settings.method == "lora" and model.config.tie_word_embeddings and not is_tied(model):
        count = min(count, max(0, row_count(model) - len(tokenizer)))  # to load more, peft would resize and ruin it
    return add_words(
        model, tokenizer, texts, count, fewest=1 if is_paper or has_whole_words(tokenizer) else _FEWEST_USES
    )
