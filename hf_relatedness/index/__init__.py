"""Given these utterances, which words, how strongly?"""

from hf_relatedness.index import encoder, pairs  # noqa: F401  # each kind makes itself known to `RelatednessIndex`
