"""What is used where nothing is named, for the parts that must know it without importing torch."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
