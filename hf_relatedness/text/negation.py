"""What a sentence negates, by its grammar alone."""

import re

from hf_relatedness.text import lexicon
from hf_relatedness.text.words import JAPANESE_LETTER, split

_CLAUSE = re.compile(r"(?:(?!\b(?:but|so|because|though|although)\b)[^.!?;:\n。、])+")


def negated_in(text: str, language: str) -> list[str]:
    """Of each clause with a negation, the content words that follow it; in Japanese, those before it."""
    found = []
    for clause in _CLAUSE.findall(text.lower()):
        words = split(clause, language)[:: -1 if JAPANESE_LETTER.search(clause) else 1]
        scope = words[next((at for at, word in enumerate(words) if lexicon.is_negation(word)), len(words)) :]
        found.append(" ".join(word for word in scope if lexicon.is_content(word) and not lexicon.is_small_talk(word)))
    return list(filter(None, found))
