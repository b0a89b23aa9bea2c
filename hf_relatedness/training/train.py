"""From a dialogue corpus to a model folder."""

import copy
import hashlib
import math
import os
import sys
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import EarlyStoppingCallback, PrinterCallback, TrainerState, TrainingArguments, set_seed

from hf_relatedness.data.dialogue import PairSource, read_pairs
from hf_relatedness.data.lines import require_file
from hf_relatedness.data.vectors import read_vectors
from hf_relatedness.errors import InputError
from hf_relatedness.lexicon import corpus_language
from hf_relatedness.pretrained import choose_device, has_bfloat16
from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.modeling_recurrent import RecurrentSeq2SeqForConditionalGeneration
from hf_relatedness.seq2seq.tokenization_recurrent import SPECIAL_TOKENS, WordTokenizer
from hf_relatedness.training.encoded_pairs import EncodedPairs
from hf_relatedness.training.initial_weights import start_from_frequencies, start_from_vectors
from hf_relatedness.training.progress import Progress
from hf_relatedness.training.run_folder import RunFolder
from hf_relatedness.training.settings import TrainingSettings
from hf_relatedness.training.trainer import RecurrentTrainer

Pairs = list[tuple[str, str]]

_VALIDATION_SHARE = 0.05
_MOST_VALIDATION_PAIRS = 5_000
_VALIDATION_STRETCHES = 20
_SAMPLES = 3
_DIVERGED = 100  # times the perplexity of guessing evenly


class TrainingResult(NamedTuple):
    perplexity: float  # of the saved model, on the validation pairs
    steps: int
    history: list[dict[str, Any]]  # Trainer's log


def train_seq2seq(
    corpus: PairSource,
    output: str | os.PathLike[str],
    config: RecurrentSeq2SeqConfig | None = None,
    settings: TrainingSettings | None = None,
    *,
    valid: PairSource | None = None,
    tokenizer: WordTokenizer | None = None,
    vectors: str | os.PathLike[str] | None = None,
    language: str | None = None,
    overwrite: bool = False,
    callbacks: list[Any] | None = None,
) -> TrainingResult:
    """Train a tokenizer and a model, and save the checkpoint of lowest validation perplexity in `output`.

    The same call after a kill goes on from the last checkpoint. It also runs under `accelerate launch`.

    Args:
        config: its `vocab_size` is a limit, and its `embedding_size` gives way to that of `vectors`.
        valid: validation pairs; else 5% of the corpus, and at most 5,000 pairs, are held out.
        tokenizer: one to use as it is, in place of training one.
        vectors: a GloVe or word2vec text file to start the embeddings from.
        callbacks: further `TrainerCallback`s.
    """
    config, settings = copy.deepcopy(config or RecurrentSeq2SeqConfig()), settings or TrainingSettings()
    folder = RunFolder(Path(output), overwrite)
    if vectors is not None:
        require_file(Path(vectors))
    train_pairs, valid_pairs = _split(corpus, valid, settings.seed)
    arguments = _arguments(settings, folder, len(train_pairs))

    def note(text: str) -> None:
        if arguments.process_index == 0:
            print(text, file=sys.stderr)

    note(f"{len(train_pairs):,} pairs to train on and {len(valid_pairs):,} to validate. Splitting them into words.")
    if tokenizer is None:
        language = language or corpus_language(chain.from_iterable(train_pairs))
        size = config.vocab_size - len(SPECIAL_TOKENS)
        tokenizer = WordTokenizer.train(list(chain.from_iterable(train_pairs)), size, language)
    train_set, valid_set = (EncodedPairs(pairs, tokenizer, settings.max_length) for pairs in (train_pairs, valid_pairs))
    samples = _sample_utterances(valid_pairs)
    del train_pairs

    vocabulary = tokenizer.get_vocab()
    config.vocab_size = len(vocabulary)
    found = read_vectors(Path(vectors), {token.strip() for token in vocabulary}) if vectors is not None else {}
    if found:
        config.embedding_size = len(next(iter(found.values())))
        note(f"{len(found):,} words start from vectors of size {config.embedding_size}.")
    set_seed(settings.seed)
    model = RecurrentSeq2SeqForConditionalGeneration(config)
    start_from_frequencies(model, train_set.responses.ids)
    if found:
        start_from_vectors(model, vocabulary, found)
    precision = "bfloat16" if arguments.bf16 else "float32"
    where = f"{arguments.device.type}" + (f" with {arguments.world_size} processes" if arguments.world_size > 1 else "")
    note(f"{len(vocabulary):,} tokens and {model.num_parameters():,} parameters, in {precision} on {where}.")

    with arguments.main_process_first(local=False):
        if arguments.process_index == 0:
            folder.begin(_description(config, settings, train_set, valid_set))
    watchers: list[Any] = [EarlyStoppingCallback(settings.patience), *(callbacks or ())]
    if arguments.process_index == 0:
        watchers.append(Progress(tokenizer, samples, folder.output / "loss.png"))
    trainer = RecurrentTrainer(model, arguments, train_dataset=train_set, eval_dataset=valid_set, callbacks=watchers)
    trainer.remove_callback(PrinterCallback)
    checkpoint = folder.last_checkpoint()
    planned = settings.max_steps or settings.epochs * math.ceil(len(train_set) / settings.batch_size)
    if checkpoint and (state := _final_state(checkpoint, planned)):
        model = type(model).from_pretrained(folder.checkpoints / f"checkpoint-{state.best_global_step}")
    else:
        trainer.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)
        state = trainer.state

    perplexity = math.inf if state.best_metric is None else state.best_metric
    diverged = not perplexity < _DIVERGED * config.vocab_size
    trainer.accelerator.wait_for_everyone()
    if arguments.process_index == 0:
        if diverged:
            folder.drop_checkpoints()
        else:
            folder.finish(model, tokenizer)
    trainer.accelerator.wait_for_everyone()
    if diverged:
        raise InputError("training diverged; lower the learning rate")
    note(f"Saved the model of step {state.best_global_step:,}, perplexity {perplexity:.1f}, to {output}")
    return TrainingResult(perplexity, state.global_step, state.log_history)


def _final_state(checkpoint: Path, planned_steps: int) -> Any:
    """Trainer's state, if the run was stopped after its last step; Trainer itself would take more."""
    state = TrainerState.load_from_json(str(checkpoint / "trainer_state.json"))
    was_to_stop = state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]
    stopped_early = was_to_stop and state.global_step < state.max_steps
    return state if stopped_early or state.global_step >= planned_steps else None


def _split(corpus: PairSource, valid: PairSource | None, seed: int) -> tuple[Pairs, Pairs]:
    pairs = _whole_pairs(corpus, "corpus", 1 + (valid is None))
    if valid is not None:
        return pairs, _whole_pairs(valid, "validation set", 1)
    # Neighbouring pairs share a sentence, so whole stretches are held out rather than single pairs.
    wanted = min(math.ceil(len(pairs) * _VALIDATION_SHARE), _MOST_VALIDATION_PAIRS)
    stretch = math.ceil(wanted / _VALIDATION_STRETCHES)
    held = set(np.random.default_rng(seed).choice(len(pairs) // stretch, wanted // stretch, replace=False).tolist())
    parts: tuple[Pairs, Pairs] = [], []
    for number, pair in enumerate(pairs):
        parts[number // stretch in held].append(pair)
    return parts


def _whole_pairs(source: PairSource, name: str, fewest: int) -> Pairs:
    pairs = [pair for pair in read_pairs(source) if all(map(str.strip, pair))]
    if len(pairs) < fewest:
        raise InputError(f"the {name} needs at least {fewest} pair(s) with both an utterance and a response")
    return pairs


def _sample_utterances(pairs: Pairs) -> list[str]:
    """Of middling length, and far apart in the corpus."""
    utterances = [" ".join(utterance.split())[:80] for utterance, _ in pairs]
    middling = [utterance for utterance in utterances if 15 < len(utterance) < 60] or utterances
    return middling[:: math.ceil(len(middling) / _SAMPLES)]


def _arguments(settings: TrainingSettings, folder: RunFolder, pairs: int) -> TrainingArguments:
    device = choose_device("cpu" if os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true" else None)
    interval = min(settings.eval_steps, math.ceil(pairs / settings.batch_size))
    arguments = TrainingArguments(
        output_dir=str(folder.checkpoints),
        num_train_epochs=settings.epochs,
        max_steps=settings.max_steps or -1,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="reduce_lr_on_plateau" if settings.halve_on_plateau else "constant",
        lr_scheduler_kwargs={"factor": 0.5, "patience": 0} if settings.halve_on_plateau else {},
        optim="adamw_torch_fused",  # with no weight decay, this is Adam
        bf16=has_bfloat16(device) if settings.mixed_precision is None else settings.mixed_precision,
        use_cpu=device == torch.device("cpu"),
        seed=settings.seed,
        eval_strategy="steps",
        eval_steps=interval,
        save_steps=interval,
        logging_steps=max(1, min(interval, settings.max_steps or interval) // 20),
        per_device_eval_batch_size=settings.batch_size,
        save_total_limit=2,
        load_best_model_at_end=True,
        metric_for_best_model="perplexity",
        greater_is_better=False,
        restore_callback_states_from_checkpoint=True,
        ddp_find_unused_parameters=False,
        use_cache=True,  # Trainer writes this into the saved config
        disable_tqdm=True,
        report_to="none",
    )
    if settings.batch_size % arguments.world_size:
        raise InputError(f"a batch of {settings.batch_size} does not divide among {arguments.world_size} processes")
    arguments.per_device_train_batch_size = settings.batch_size // arguments.world_size
    arguments._n_gpu = min(1, arguments.n_gpu)  # several GPUs are for `accelerate launch`, not DataParallel
    return arguments


def _description(config: RecurrentSeq2SeqConfig, settings: TrainingSettings, *sets: EncodedPairs) -> dict[str, Any]:
    """What a resumed run must share with the stopped one. When to stop, and the precision, may change."""
    data = hashlib.sha256()
    for pairs in sets:
        data.update(pairs.utterances.ids.data)
        data.update(pairs.responses.ids.data)
    free = ("epochs", "max_steps", "patience", "mixed_precision", "transformers_version")
    fixed = {name: value for name, value in (config.to_diff_dict() | asdict(settings)).items() if name not in free}
    return {"data": data.hexdigest(), **fixed}
