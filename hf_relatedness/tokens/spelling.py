"""Words onto a tokenizer: the token by token ways to write each of them."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from hf_relatedness.text import lexicon
from hf_relatedness.text.words import JAPANESE_LETTER
from hf_relatedness.tokens.vocabulary import Token, Vocabulary

LONGEST_WORD = 12  # in tokens

_LONGEST_ACRONYM = 4
_RAREST_ZIPF = 3.0  # a word that an index holds matters to its user, however rare it is elsewhere
_BYTE_FRAGMENT_ZIPF = 5.0  # part of a character begins as many words as a common syllable does
_LEAST_CHANCE, _LEAST_CHANCE_FOR_LETTERS = 0.05, 0.003
_MOST_KEPT = 100_000  # words; users' own are spelled too, and those never run out


class Spelling(NamedTuple):
    text: bytes
    first: tuple[tuple[int, float], ...]  # a token that begins the word or is all of it, and its share of the score
    later: tuple[tuple[bytes, int], ...]  # the word so far, and a token that goes on with it
    fragments: tuple[int, ...]  # the tokens that begin it without being all of it


_KNOWN: "WeakKeyDictionary[Vocabulary, dict[str, dict[str, Spelling]]]" = WeakKeyDictionary()  # by language and word


def spell(words: Collection[str], vocabulary: Vocabulary, language: str) -> list[Spelling]:
    """Each word is encoded once for a tokenizer."""
    by_language = _KNOWN.setdefault(vocabulary, {})
    if len(known := by_language.setdefault(language, {})) > _MOST_KEPT:
        known = by_language[language] = {}
    forms = {word: _written_forms(word, vocabulary) for word in words if word not in known}
    encoded = iter(vocabulary.codec.encode([form for own in forms.values() for form in own]))
    comma = len(vocabulary.codec.encode(["、"])[0]) if forms else 0
    for word, own in forms.items():
        splits = [next(encoded)[comma if form[0] == "、" else 0 :] for form in own]
        splits = [ids[1:] if ids and vocabulary[ids[0]].piece == b" " else ids for ids in splits]
        if len(splits) > 2 and len(splits[0]) > len(splits[1]) == 1:
            del splits[0]  # a name: " Connecticut" is a token, so not " connect" + "icut"
        known[word] = _spelling(word, [ids for ids in splits if 1 < len(ids) <= LONGEST_WORD], vocabulary, language)
    return [known[word] for word in words]


def spell_ahead(words: Sequence[str], tokenizer: Any, language: str) -> None:
    """For a server: a second or two now, in place of some milliseconds for each request with new words."""
    spell(words[: _MOST_KEPT // 3], Vocabulary.of(tokenizer), language)


def _written_forms(word: str, vocabulary: Vocabulary) -> list[str]:
    if not vocabulary.has_pieces and word.isalnum() and not JAPANESE_LETTER.search(word):
        return []  # only a phrase can take several tokens
    if JAPANESE_LETTER.match(word):
        return [word, f"、{word}"]  # SentencePiece writes the start of a text differently from its middle
    capitalised = " ".join(map(str.capitalize, word.split()))
    forms = [f" {word}", f" {capitalised}", capitalised]
    return [*forms, f" {word.upper()}"] if len(word) <= _LONGEST_ACRONYM else forms


def _spelling(word: str, splits: list[list[int]], vocabulary: Vocabulary, language: str) -> Spelling:
    """Whole words and later pieces count in every letter case that has a token: " iPhone", " Mac" + "Book"."""
    text, variants = word.encode(), vocabulary.variants
    first, later = dict.fromkeys(variants.get(text, ()), 1.0), set[tuple[bytes, int]]()
    for head, *rest in splits:
        so_far = vocabulary[head].bare
        if so_far + b"".join(vocabulary[token].piece for token in rest) != text:  # the tokenizer lacks a character
            continue
        first.setdefault(head, _first_share(vocabulary[head], word, language))
        for token in rest:
            piece, alike = vocabulary[token].piece, variants.get(vocabulary[token].bare, ())
            later.update((so_far, own) for own in (token, *alike) if vocabulary[own].piece == piece)
            so_far += piece
    return Spelling(text, tuple(first.items()), tuple(later), tuple(ids[0] for ids in splits))


def _first_share(token: Token, word: str, language: str) -> float:
    """A model that finds " kind" likely is seldom about to say "kindle".

    So a first token earns the root of the chance that it means the word rather than itself, and nothing where
    that is slight. One or two letters mean little by themselves, and are let off with less.
    """
    text, parts = token.text.strip(), word.split()
    is_partial = "\ufffd" in text
    alone = _BYTE_FRAGMENT_ZIPF if is_partial else lexicon.zipf(text, language)
    whole = min(lexicon.zipf(part, language) for part in parts) - (len(parts) - 1) / 2  # a phrase is somewhat rarer
    chance = 1 / (1 + 10 ** (alone - max(whole, _RAREST_ZIPF)))
    is_short = is_partial or len(text) <= (2 if text.isascii() else 1)
    return math.sqrt(chance) if chance >= (_LEAST_CHANCE_FOR_LETTERS if is_short else _LEAST_CHANCE) else 0.0


def own_tokens(message: str, vocabulary: Vocabulary, language: str) -> tuple[set[int], set[int]]:
    """Of a message's content words: the tokens that are all of one, and those that only begin one."""
    spellings = spell(lexicon.content_words(message), vocabulary, language)
    whole = {token for own in spellings for token in vocabulary.variants.get(own.text, ())}
    return whole, {token for own in spellings for token in own.fragments}
