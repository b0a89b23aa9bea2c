"""What is used where nothing is named, for the parts that must know it without importing torch."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SEQ2SEQ_TYPE = "recurrent_seq2seq"  # the `model_type` of our own
