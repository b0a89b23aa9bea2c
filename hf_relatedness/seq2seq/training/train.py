"""From a dialogue corpus to a model folder."""

import copy
import hashlib
import math
import sys
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from transformers import EarlyStoppingCallback, TrainingArguments, set_seed

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import Name
from hf_relatedness.base.versioned import read_object
from hf_relatedness.data.dialogue import PairSource, as_dialogues, public_name, read_pairs
from hf_relatedness.data.lines import require_file
from hf_relatedness.data.turns import Pairs
from hf_relatedness.data.vectors import read_vectors
from hf_relatedness.models.loading import has_bfloat16
from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.modeling_recurrent import RecurrentSeq2SeqForConditionalGeneration
from hf_relatedness.seq2seq.tokenization_recurrent import SPECIAL_TOKENS, WordTokenizer
from hf_relatedness.seq2seq.training.encoded_pairs import EncodedPairs
from hf_relatedness.seq2seq.training.initial_weights import start_from_frequencies, start_from_vectors
from hf_relatedness.seq2seq.training.run import TrainingResult, is_mixed, run, training_arguments
from hf_relatedness.seq2seq.training.run_folder import RunFolder, run_folder
from hf_relatedness.seq2seq.training.settings import TrainingSettings
from hf_relatedness.seq2seq.training.trainer import RecurrentTrainer
from hf_relatedness.seq2seq.training.validation import held_out
from hf_relatedness.text.lexicon import corpus_language

_SAMPLES = 3
_SAMPLE_TOKENS = 30


def train_seq2seq(
    corpus: PairSource,
    output: Name,
    config: RecurrentSeq2SeqConfig | None = None,
    settings: TrainingSettings | None = None,
    *,
    valid: PairSource | None = None,
    tokenizer: WordTokenizer | None = None,
    vectors: Name | None = None,
    language: str | None = None,
    encoding: str | None = None,
    data_name: str | None = None,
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
        encoding: of text files, if not UTF-8.
        data_name: for the model's card; by default that of the corpus's file.
        callbacks: further `TrainerCallback`s.
    """
    config, settings = copy.deepcopy(config or RecurrentSeq2SeqConfig()), settings or TrainingSettings()
    with run_folder(Path(output), overwrite, "a seq2seq", _is_seq2seq) as folder:
        if vectors is not None:
            require_file(Path(vectors))
        train_pairs, valid_pairs = _split(
            as_dialogues(corpus, encoding), None if valid is None else as_dialogues(valid, encoding), settings.seed
        )
        arguments = _arguments(settings, folder, len(train_pairs))
        if arguments.bf16 and config.cell == "lstm" and arguments.use_cpu and not has_bfloat16(arguments.device):
            raise InputError(
                "this CPU has no bfloat16, and torch cannot emulate it for an LSTM; drop --mixed-precision"
            )

        def note(text: str) -> None:
            if arguments.process_index == 0:
                print(text, file=sys.stderr)

        note(f"{len(train_pairs):,} pairs to train on and {len(valid_pairs):,} to validate. Splitting them into words.")
        if tokenizer is None:
            language = language or corpus_language(chain.from_iterable(train_pairs))
            size = config.vocab_size - len(SPECIAL_TOKENS)
            tokenizer = WordTokenizer.train(list(chain.from_iterable(train_pairs)), size, language)
        train_set, valid_set = (
            EncodedPairs(pairs, tokenizer, settings.max_length) for pairs in (train_pairs, valid_pairs)
        )
        samples = _sample_utterances(valid_pairs)
        del train_pairs

        vocabulary = tokenizer.get_vocab()
        config.vocab_size = len(vocabulary)
        found = (
            read_vectors(Path(vectors), {token.strip() for token in vocabulary}, encoding)
            if vectors is not None
            else {}
        )
        if found:
            config.embedding_size = len(next(iter(found.values())))
            note(f"{len(found):,} words start from vectors of size {config.embedding_size}.")
        set_seed(settings.seed)
        model = RecurrentSeq2SeqForConditionalGeneration(config)
        start_from_frequencies(model, train_set.responses.ids)
        if found:
            start_from_vectors(model, vocabulary, found)
        precision = "bfloat16" if arguments.bf16 else "float32"
        where = f"{arguments.device.type}" + (
            f" with {arguments.world_size} processes" if arguments.world_size > 1 else ""
        )
        note(f"{len(vocabulary):,} tokens and {model.num_parameters():,} parameters, in {precision} on {where}.")

        watchers: list[Any] = [EarlyStoppingCallback(settings.patience), *(callbacks or ())]
        trainer = RecurrentTrainer(
            model, arguments, train_dataset=train_set, eval_dataset=valid_set, callbacks=watchers
        )

        def save(draft: Path) -> None:
            scores = {"validation": {"perplexity": trainer.state.best_metric}}
            model.config.trained = {
                "data": data_name or public_name(corpus),
                "settings": asdict(settings),
                "scores": scores,
            }
            model.save_pretrained(draft)
            tokenizer.save_pretrained(draft)

        result = run(
            trainer,
            folder,
            _description(config, settings, train_set, valid_set),
            planned_steps=settings.max_steps or settings.epochs * math.ceil(len(train_set) / settings.batch_size),
            save=save,
            samples=partial(_sample_replies, tokenizer, samples),
        )
        step = trainer.state.best_global_step
        note(f"Saved the model of step {step:,}, perplexity {result.perplexity:.1f}, to {output}")
        return result


def _split(corpus: PairSource, valid: PairSource | None, seed: int) -> tuple[Pairs, Pairs]:
    pairs = _whole_pairs(corpus, "corpus", 1 + (valid is None))
    if valid is not None:
        return pairs, _whole_pairs(valid, "validation set", 1)
    return held_out(pairs, seed)


def _whole_pairs(source: PairSource, name: str, fewest: int) -> Pairs:
    pairs = list(read_pairs(source))
    if len(pairs) < fewest:
        raise InputError(f"the {name} needs at least {fewest} pair(s) with both an utterance and a response")
    return pairs


def _is_seq2seq(folder: Path) -> bool:
    return read_object(folder / "config.json").get("model_type") == RecurrentSeq2SeqConfig.model_type


def _sample_utterances(pairs: Pairs) -> list[str]:
    """Of middling length, and far apart in the corpus."""
    utterances = [" ".join(utterance.split())[:80] for utterance, _ in pairs]
    middling = [utterance for utterance in utterances if 15 < len(utterance) < 60] or utterances
    return middling[:: math.ceil(len(middling) / _SAMPLES)]


def _arguments(settings: TrainingSettings, folder: RunFolder, pairs: int) -> TrainingArguments:
    interval = min(settings.eval_steps, math.ceil(pairs / settings.batch_size))
    return training_arguments(
        folder,
        settings.batch_size,
        interval,
        num_train_epochs=settings.epochs,
        max_steps=settings.max_steps or -1,
        learning_rate=settings.learning_rate,
        lr_scheduler_type="reduce_lr_on_plateau" if settings.halve_on_plateau else "constant",
        lr_scheduler_kwargs={"factor": 0.5, "patience": 0} if settings.halve_on_plateau else {},
        bf16=is_mixed(settings.mixed_precision),
        seed=settings.seed,
        logging_steps=max(1, min(interval, settings.max_steps or interval) // 20),
    )


def _sample_replies(tokenizer: WordTokenizer, utterances: list[str], model: Any) -> list[str]:
    batch = tokenizer(utterances, padding=True, return_tensors="pt").to(model.device)
    replies = tokenizer.decode(model.generate(**batch, max_new_tokens=_SAMPLE_TOKENS), skip_special_tokens=True)
    return [f"  {utterance}  →  {reply}" for utterance, reply in zip(utterances, replies, strict=True)]


def _description(config: RecurrentSeq2SeqConfig, settings: TrainingSettings, *sets: EncodedPairs) -> dict[str, Any]:
    """What a resumed run must share with the stopped one. When to stop, and the precision, may change."""
    data = hashlib.sha256()
    for pairs in sets:
        data.update(pairs.utterances.ids.data)
        data.update(pairs.responses.ids.data)
    free: tuple[str, ...] = (
        "epochs",
        "max_steps",
        "patience",
        "mixed_precision",
        "transformers_version",
        "format_version",
    )
    free += ("trained", "auto_map")
    fixed = {name: value for name, value in (config.to_diff_dict() | asdict(settings)).items() if name not in free}
    return {"data": data.hexdigest(), **fixed}
