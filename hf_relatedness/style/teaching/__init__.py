"""Pairs of everyday messages and sensible replies in a character's voice, which a larger model helps to make."""
