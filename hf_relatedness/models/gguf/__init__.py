"""A transformers model as a GGUF file."""
