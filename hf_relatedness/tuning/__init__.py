"""The grid search for a user's own model and utterances."""
