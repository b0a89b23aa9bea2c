"""Steering in `generate()`."""
