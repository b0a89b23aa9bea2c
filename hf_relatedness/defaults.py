"""What is used where nothing is named, for the parts that must know it without importing torch."""

from typing import Literal

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SEQ2SEQ_TYPE = "recurrent_seq2seq"  # the `model_type` of our own
DEFAULT_ALPHAS = {"default": 4.5, "paper": 0.1}

Strength = Literal["off", "light", "normal", "strong"]
STRENGTHS = {"off": 0.0, "light": 2 / 3, "normal": 1.0, "strong": 4 / 3}  # times the form's default alpha
