"""Logits processors for `generate()`, and the strategies that combine them."""
