"""How a reader would rate a reply, as a small model predicts it."""
