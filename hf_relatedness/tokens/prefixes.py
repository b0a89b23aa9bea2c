"""What prompts have in common, which a model need read only once."""

from collections.abc import Sequence


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


def shared_length(prompts: Sequence[Sequence[int]]) -> int:
    """Of what they all begin with, short of any one's last token, which its reply starts from."""
    first, last = min(map(tuple, prompts)), max(map(tuple, prompts))  # what these two share, all do
    return min(common_length(first, last), min(map(len, prompts)) - 1)
