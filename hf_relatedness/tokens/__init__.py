"""Words and conversations as the tokens of any tokenizer, and back."""
