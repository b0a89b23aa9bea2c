"""Text to words: the one definition that everything else shares."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from hf_relatedness.base.errors import InputError

# Language -> the name of its splitting, which stored indexes record. Changed rules need a new name.
SPLITTINGS = {"en": "letters-1", "ja": "unidic-lite-1"}

JAPANESE_LETTER = re.compile("[々\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff]")
WORD = r"[^\W_]+(?:'(?!s\b)[^\W_]+)*"  # "don't" is one word; "dog's" is "dog"
_WORD = re.compile(rf"({WORD})(?:'s\b)?")
_NAME_SUFFIX = re.compile(r"'s\b|[+#!]+")  # Levi's, C++, Yahoo!
_LONGEST_PHRASE = 5
_CONJUGATION, _LEMMA, _PLAIN_FORM = 4, 7, 10  # their places among UniDic's features


def fold(text: str) -> str:
    """Lower case, with full-width letters, decomposed accents and curly apostrophes in their plain forms."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("’", "'")
    return text.lower()


def fold_term(term: str, language: str) -> str:
    """A word or phrase as running text would hold it: "Ice_Cream" is "ice cream"."""
    parts = fold(term).replace("_", " ").split()
    return ("" if language == "ja" and JAPANESE_LETTER.search(term) else " ").join(parts)


def split(text: str, language: str) -> list[str]:
    """The folded words of `text` in order, without punctuation. Japanese words keep their inflected forms."""
    return _WORD.findall(spaced(text, language))


def spaced(text: str, language: str) -> str:
    """`text` folded, with a space between words even where the language writes none."""
    text = fold(text)
    return str(_japanese_tagger().parse(text.replace("\0", " "))) if language == "ja" else text


def japanese_lemmas(text: str) -> list[tuple[str, str]]:
    """Each word of `text` with its dictionary form: 食べ with 食べる. An unknown word is its own."""
    nodes = _japanese_tagger()(fold(text).replace("\0", " "))
    pairs = ((node.surface, node.feature[_LEMMA : _LEMMA + 1]) for node in nodes)
    return [(word, lemma[0] if lemma else word) for word, lemma in pairs if _WORD.search(word)]


def japanese_names(text: str) -> list[str]:
    """The folded proper nouns."""
    nodes = _japanese_tagger()(fold(text).replace("\0", " "))
    return [node.surface for node in nodes if node.feature[1] == "固有名詞"]


def japanese_predicate(text: str) -> tuple[str, str] | None:
    """If `text` ends in a verb or an adjective: the text with that in its plain form, and how it conjugates."""
    nodes = list(_japanese_tagger()(text.replace("\0", " ")))
    while nodes and nodes[-1].feature[0] in ("助動詞", "助詞"):
        nodes.pop()
    if not nodes or nodes[-1].feature[0] not in ("動詞", "形容詞") or len(nodes[-1].feature) <= _PLAIN_FORM:
        return None
    last = nodes.pop().feature
    return "".join(node.surface for node in nodes) + last[_PLAIN_FORM], last[_CONJUGATION]


def is_spaced_letter(character: str) -> bool:
    """Whether the character belongs to a script whose words only end at a space or punctuation."""
    return character.isalnum() and (character.isascii() or not JAPANESE_LETTER.match(character))


def phrases(text: str, language: str) -> Iterator[str]:
    """Each word of `text` and each short run of words, as written, so that "ice cream" and "wi-fi" can be looked up."""
    text = " ".join(fold(text).split())
    starts: list[list[int]] = []
    end = 0
    for word in split(text, language):
        start = text.index(word, end)
        end = start + len(word)
        starts.append([start, start - 1] if text[start - 1 : start] in (".", "#", "@") else [start])
        ends = [end, suffix.end()] if (suffix := _NAME_SUFFIX.match(text, end)) else [end]
        yield from (text[a:b] for own in reversed(starts[-_LONGEST_PHRASE:]) for a in own for b in ends)


def _japanese_tagger() -> Any:
    """This thread's own: a tagger's nodes last only until its next text."""
    return _tagger_of(threading.get_ident())


@lru_cache(64)
def _tagger_of(_thread: int) -> Any:
    try:
        import fugashi
        import unidic_lite
    except ImportError as error:
        raise InputError('Japanese needs the "ja" extra: pip install fugashi unidic-lite') from error
    # The dictionary is named, because fugashi prefers the full UniDic when installed, which splits differently.
    return fugashi.GenericTagger(f'-Owakati -d "{unidic_lite.DICDIR}" -r "{unidic_lite.DICDIR}/mecabrc"')
