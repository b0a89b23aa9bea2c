"""Words, sentences and conversations, with no model or tokenizer."""
