"""Scores for replies: one metric a file, each a function from a `Sample` to its `Statistic`s."""
