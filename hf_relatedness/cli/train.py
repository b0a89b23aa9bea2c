"""`hf-relatedness train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from hf_relatedness.base import terminal
from hf_relatedness.cli import options
from hf_relatedness.cli.inputs import require_apart
from hf_relatedness.cli.push import then_pushed
from hf_relatedness.data.dialogue import Dialogues, public_name
from hf_relatedness.data.lines import require_file

_MODEL, _TRAINING = "Model (by default, that of Aso et al.)", options.TRAINING


def _size(text: str, default: str, panel: str = _MODEL) -> Any:
    return options.setting(text, default, panel, min=1)


def _setting(text: str, default: str, panel: str = _MODEL) -> Any:
    return options.setting(text, default, panel)


def train(
    corpus: Annotated[Path, Option(help=options.CORPUS_HELP)],
    output: Annotated[Path, Option(help="The model folder to write. Repeat the command to resume a stopped run.")],
    valid: Annotated[Path | None, Option(help="Validation pairs.", show_default="5% of the corpus")] = None,
    language: options.Language = None,
    preset: Annotated[Literal["aso", "akama"] | None, Option(help="A paper's exact sizes and settings.")] = None,
    reverse: Annotated[bool, Option("--reverse", help="Predict utterances from responses, for mmi-bidi.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model that is there.")] = False,
    vocabulary: Annotated[int | None, _size("The most words to keep.", "30,000")] = None,
    vectors: Annotated[Path | None, _setting("GloVe or word2vec text, which sets the embedding size.", "none")] = None,
    cell: Annotated[Literal["gru", "lstm"] | None, _setting("The recurrent unit.", "gru")] = None,
    embedding_size: Annotated[int | None, _size("Numbers for each word.", "300")] = None,
    hidden_size: Annotated[int | None, _size("Units a layer.", "128")] = None,
    layers: Annotated[int | None, _size("In the encoder, and in the decoder.", "2")] = None,
    attention: Annotated[bool | None, _setting("The decoder looks back at the utterance.", "on")] = None,
    bidirectional: Annotated[bool | None, _setting("The encoder reads both ways.", "on")] = None,
    dropout: Annotated[float | None, _setting("Around and between the layers.", "0.1")] = None,
    word_noise: Annotated[float | None, _setting("The share of utterance words replaced at random.", "0.05")] = None,
    epochs: Annotated[int | None, _size("The most passes over the corpus.", "20", _TRAINING)] = None,
    max_steps: Annotated[int | None, _size("The most steps, in place of --epochs.", "none", _TRAINING)] = None,
    batch_size: Annotated[int | None, _size("Pairs a step, over all processes.", "128", _TRAINING)] = None,
    learning_rate: Annotated[float | None, _setting("Adam's.", "0.002, halved on a plateau", _TRAINING)] = None,
    eval_steps: Annotated[int | None, _size("Validate and save this often.", "1,000, or each epoch", _TRAINING)] = None,
    patience: Annotated[int | None, _size("Stop after this many validations with no gain.", "4", _TRAINING)] = None,
    max_length: Annotated[int | None, _size("Tokens read of an utterance or a response.", "64", _TRAINING)] = None,
    mixed_precision: options.MixedPrecision = None,
    seed: Annotated[int | None, _setting("For the split, the weights and the order.", "0", _TRAINING)] = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    split: options.Split = "train",
    push_to_hub: options.PushToHub = None,
    public: options.Public = False,
) -> None:
    """Train the papers' recurrent seq2seq on a dialogue corpus."""
    require_apart(corpus, output)
    train_pairs = options.dialogues(corpus, encoding, columns, split)
    valid_pairs = valid and options.dialogues(valid, encoding, columns, "validation")
    if vectors:
        require_file(vectors)
    terminal.quiet_libraries()
    from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
    from hf_relatedness.seq2seq.tokenization_recurrent import SPECIAL_TOKENS
    from hf_relatedness.seq2seq.training.settings import TrainingSettings
    from hf_relatedness.seq2seq.training.train import train_seq2seq

    sizes = _given(
        vocab_size=vocabulary and vocabulary + len(SPECIAL_TOKENS),
        cell=cell,
        embedding_size=embedding_size,
        hidden_size=hidden_size,
        num_hidden_layers=layers,
        attention=attention,
        bidirectional=bidirectional,
        dropout=dropout,
        word_noise=word_noise,
    )
    changes = _given(
        epochs=epochs,
        max_steps=max_steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        eval_steps=eval_steps,
        patience=patience,
        max_length=max_length,
        mixed_precision=mixed_precision,
        seed=seed,
    )
    config = RecurrentSeq2SeqConfig.from_preset(preset or "aso", **sizes)
    settings = TrainingSettings.from_preset(preset, **changes) if preset else TrainingSettings(**changes)

    def pairs(source: Dialogues) -> Iterator[tuple[str, str]]:
        return ((second, first) if reverse else (first, second) for first, second in source)

    with then_pushed(output, "a seq2seq", push_to_hub, public):
        train_seq2seq(
            pairs(train_pairs),
            output,
            config,
            settings,
            valid=pairs(valid_pairs) if valid_pairs else None,
            vectors=vectors,
            language=language,
            encoding=encoding,
            data_name=public_name(corpus),
            overwrite=overwrite,
        )


def _given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
