"""What is used where nothing is named, for the parts that must know it without importing torch."""

from typing import Literal

RuntimeName = Literal["transformers", "llama-cpp", "vllm"]

SMALL_MODEL, LARGE_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TEACHER = "ibm-granite/granite-3.3-2b-instruct"  # of styles; it knows English and Japanese
DEFAULT_INDEX = "default"  # the name of the index from the default encoder
DEFAULT_ENCODERS = {
    "en": "sentence-transformers/all-MiniLM-L6-v2",
    "ja": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
DEFAULT_CONTEXT_SIZE = 4_096  # tokens, on an engine that sets memory aside for them all
SEQ2SEQ_TYPE = "recurrent_seq2seq"  # the `model_type` of our own
