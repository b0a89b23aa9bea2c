"""Given these utterances, which words, how strongly?"""

from hf_relatedness.index import combined, encoder, pairs  # noqa: F401  # each makes its kind known to the base
