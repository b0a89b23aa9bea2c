"""transformers' models: loading them, adding words and styles to them, and running them."""
