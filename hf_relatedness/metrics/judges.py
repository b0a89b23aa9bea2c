"""The models that score replies, which must not be the ones that wrote or steered them."""

from pathlib import Path

from hf_relatedness.base.defaults import SEQ2SEQ_TYPE, SMALL_MODEL
from hf_relatedness.base.versioned import read_object
from hf_relatedness.metrics.statistic import Unavailable

ENCODERS = {"en": "intfloat/e5-small-v2", "ja": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}

_JUDGE = "HuggingFaceTB/SmolLM2-360M-Instruct"
_JUDGE_OF_THE_JUDGE = "openai-community/gpt2"


def judge_for(writer: str | None, language: str) -> str:
    """The model that gives the surprisal of `writer`'s replies."""
    writer = writer or SMALL_MODEL
    if language == "en":
        return _JUDGE_OF_THE_JUDGE if "smollm2-360m" in writer.lower() else _JUDGE
    # With its encoder zeroed, our seq2seq is another model than the one that replied.
    if Path(writer).is_dir() and read_object(Path(writer) / "config.json").get("model_type") == SEQ2SEQ_TYPE:
        return writer
    raise Unavailable("Japanese has no default judge; name one, or the seq2seq that wrote the replies")
