"""METEOR as NLTK computes it, in percent, averaged over replies."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace

import nltk
import numpy as np
from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score

from hf_relatedness.metrics.sample import Sample
from hf_relatedness.metrics.statistic import Statistic
from hf_relatedness.metrics.wordnet import installed_wordnet
from hf_relatedness.text import words

_NO_WORDNET = (
    "METEOR is without synonyms, and so a little low: no WordNet is installed (python -m nltk.downloader wordnet)"
)


def meteor(sample: Sample, synonyms: bool = True) -> Statistic:
    """Words match as they are, then by stem or Japanese lemma, then as English synonyms if there is a WordNet."""
    is_english = sample.language == "en"
    wordnet = installed_wordnet() if synonyms and is_english else None
    stem: Callable[[str], str] = PorterStemmer().stem if is_english else _lemma
    stemmer = SimpleNamespace(stem=cache(stem))
    thesaurus = SimpleNamespace(synsets=cache(wordnet.synsets) if wordnet else lambda _: ())
    pairs = zip(sample.references.lists(), sample.replies.lists(), strict=True)
    word = list(sample.replies.numbers).__getitem__
    scores = np.array([single_meteor_score(*pair, word, stemmer, thesaurus) for pair in pairs])
    signature = (
        f"{sample.splitting}|over:replies|variant:nltk-{nltk.__version__}|stem:{'porter' if is_english else 'lemma'}"
        f"|synonyms:{f'wordnet-{wordnet.get_version()}' if wordnet else 'none'}"
    )
    return Statistic.ratio(100 * scores, 1, signature, _NO_WORDNET if synonyms and is_english and not wordnet else None)


def _lemma(word: str) -> str:
    return "".join(lemma for _, lemma in words.japanese_lemmas(word))
