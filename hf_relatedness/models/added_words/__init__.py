"""A speaker's own words as tokens: which words, the tokenizer that has them, and their rows in the model."""
