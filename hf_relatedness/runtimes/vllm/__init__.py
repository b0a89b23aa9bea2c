"""Steering on vLLM: a logits processor in its workers, and its engine as a runtime."""
