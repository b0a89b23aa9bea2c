"""Judgement by people: a blind sheet to fill in, and the scores of filled ones."""
