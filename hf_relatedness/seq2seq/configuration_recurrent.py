"""The sizes of the recurrent seq2seq."""

from typing import Any, Self

from transformers import PreTrainedConfig

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE
from hf_relatedness.base.errors import InputError, require_at_least, require_one_of
from hf_relatedness.seq2seq.standalone import save_source

FORMAT_VERSION = 1
# Each paper's sizes. Aso et al. state no vocabulary size.
PRESETS: dict[str, dict[str, Any]] = {
    "aso": {},
    "akama": {
        "vocab_size": 25_004,
        "cell": "lstm",
        "embedding_size": 1024,
        "hidden_size": 2048,
        "bidirectional": False,
        "attention": False,
        "dropout": 0.2,
        "word_noise": 0.0,
    },
}


class RecurrentSeq2SeqConfig(PreTrainedConfig):
    """The defaults are the model of Aso et al.

    Args:
        vocab_size: words, and four special tokens. Encoder and decoder share their embeddings.
        cell: "gru" or "lstm".
        hidden_size: units a layer and direction.
        num_hidden_layers: in the encoder, and again in the decoder.
        word_noise: the chance, in training, that a word of the utterance is replaced by a random one.
        trained: for the model's card: the name of its `data`, its `settings` and its `scores`.
    """

    model_type = SEQ2SEQ_TYPE

    format_version: int = FORMAT_VERSION
    vocab_size: int = 30_004
    cell: str = "gru"
    embedding_size: int = 300
    hidden_size: int = 128
    num_hidden_layers: int = 2
    bidirectional: bool = True
    attention: bool = True
    dropout: float = 0.1
    word_noise: float = 0.05
    trained: dict[str, Any] | None = None

    pad_token_id: int = 0
    unk_token_id: int = 1
    decoder_start_token_id: int = 2
    eos_token_id: int = 3
    is_encoder_decoder: bool = True
    tie_word_embeddings: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version != FORMAT_VERSION:
            raise InputError("it is in a newer format; upgrade hf-relatedness")
        require_one_of("cell", self.cell, ("gru", "lstm"))
        for name in ("embedding_size", "hidden_size", "num_hidden_layers"):
            require_at_least(name, getattr(self, name), 1)
        for name in ("dropout", "word_noise"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be from 0 to below 1, not {getattr(self, name)}")
        super().__post_init__(**kwargs)  # type: ignore[no-untyped-call]

    def save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        self.auto_map = {
            "AutoConfig": "configuration_recurrent.RecurrentSeq2SeqConfig",
            "AutoModelForSeq2SeqLM": "modeling_recurrent.RecurrentSeq2SeqForConditionalGeneration",
        }
        super().save_pretrained(save_directory, *args, **kwargs)
        save_source(f"{__package__}.modeling_recurrent", save_directory)

    @classmethod
    def from_preset(cls, name: str, **changes: Any) -> Self:
        """The sizes of "aso" or "akama"."""
        require_one_of("preset", name, PRESETS)
        return cls(**PRESETS[name] | changes)
