"""The forms in which a word or phrase may stand in a text."""

import re
from collections import defaultdict
from functools import cache, lru_cache

from hf_relatedness.text import lexicon
from hf_relatedness.text.words import JAPANESE_LETTER, fold, japanese_predicate

# The dictionary gives a form one lemma, so these irregular ones, which are also words of their own, are not in it.
_ALSO_WORDS = """
    axis:axes bad:worse basis:bases bear:bore,born bend:bent big:bigger bind:bound bite:bit break:broke
    diagnosis:diagnoses dive:dove drink:drunk feel:felt go:gone grind:ground half:halves hot:hotter leave:left
    melt:molten person:people ring:rung rise:rose shake:shook shoot:shot sink:sunken slay:slew smell:smelt spell:spelt
    swear:swore think:thought win:won wind:wound
"""
_HIDDEN = {lemma: forms.split(",") for lemma, forms in (entry.split(":") for entry in _ALSO_WORDS.split())}
# By the last kana of a godan verb: those that follow its stem.
_GODAN = {row[0]: row for row in ["うわいえおっ", "くかきけこいっ", "ぐがぎげごい", "すさしせそ", "つたちてとっ"]}
_GODAN |= {row[0]: row for row in ["ぬなにねのん", "ぶばびべぼん", "むまみめもん", "るらりれろっ"]}
_ADJECTIVE = ("い", "く", "かっ", "かろ", "けれ", "さ", "そう", "すぎ")
_ICHIDAN = "るたてなまよれろらさずち"


@lru_cache(4096)
def inflections(term: str) -> set[str]:
    """Folded, with one space between words. A Japanese form may be only the start of one: 飲ん, of 飲んだ."""
    parts = re.sub(r"[\s_-]+", " ", fold(term)).split()
    if JAPANESE_LETTER.search(term):
        return {" ".join(parts), *_japanese("".join(parts))}
    # A phrase inflects at its end, or at its head as well: "kicked the bucket", "mothers in law".
    heads = [[*parts[:at], own, *parts[at + 1 :]] for at, part in enumerate(parts[:3]) for own in _english(part)]
    return {space.join([*own[:-1], last]) for own in heads for last in _english(parts[-1]) for space in (" ", "")}


def is_in_dictionary(word: str) -> bool:
    """Whether a folded English word is known, up to its apostrophe. Most names are not."""
    return word.partition("'")[0] in _dictionary()[0] or not lexicon.is_content(word)


@cache
def _dictionary() -> tuple[dict[str, str], dict[str, list[str]]]:
    """Form -> lemma, and lemma -> forms."""
    from simplemma.strategies import DefaultDictionaryFactory

    lemmas, forms = dict(DefaultDictionaryFactory().get_dictionary("en")), defaultdict(list)
    for form, lemma in lemmas.items():
        if form.isalpha() and form.islower():
            forms[lemma].append(form)
    return lemmas, dict(forms)


def _english(word: str) -> set[str]:
    """The dictionary has most irregular forms. Rules serve for names, and for a form that it gives to another lemma."""
    if not word[-1].isalpha():
        return {word}
    lemmas, forms = _dictionary()
    stems = {word[:-cut] + ending for cut in range(1, 5) for ending in ("", "e", "y", "f", "fe")}
    stems = {stem for stem in stems if len(stem) > 2 and lexicon.is_content(stem) and word in _regular(stem)}
    if word in lemmas:  # "baking" is of "bake" and "leaves" of "leaf", but "news" is not of "new"
        stems = {stem for stem in stems if stem in lemmas and word.endswith(("ing", "ves", "ies"))}
    found = {word, fold(lemmas.get(word, word)), *stems, *(lemma for lemma, own in _HIDDEN.items() if word in own)}
    for lemma in list(found):
        found.update(forms.get(lemma, ()), _HIDDEN.get(lemma, ()))
        regular = _regular(lemma) if lexicon.is_content(lemma) else {f"{lemma}s"} if len(lemma) > 2 else set()
        found.update(own for own in regular if not _is_of_another(own, lemma))
    return found


def _is_of_another(form: str, lemma: str) -> bool:
    """As "caring" is of "care", and not of "car"."""
    other = _dictionary()[0].get(form, form)
    is_rival = other != form and lexicon.zipf(other, "en") > lexicon.zipf(lemma, "en") - 0.5
    return is_rival and not form.endswith(("ves", "ies"))


def _regular(lemma: str) -> set[str]:
    stem = re.sub(r"(?<=[^aeiou])y$", "i", lemma)
    plurals = {f"{lemma}s", re.sub(r"fe?$", "ves", lemma)}
    if stem != lemma or lemma.endswith(("s", "x", "z", "ch", "sh", "o")):
        plurals.add(f"{stem}es")
    doubled = lemma + lemma[-1].replace("c", "k") * bool(re.search(r"[^aeiou][aeiou][^aeiouwxy]$", lemma))
    pasts = {f"{own.removesuffix('e')}ed" for own in (stem, doubled)}
    return plurals | pasts | {f"{re.sub(r'(?<!e)e$', '', own)}ing" for own in (lemma, doubled)}


def _japanese(term: str) -> set[str]:
    if not lexicon.can_split_japanese() or (predicate := japanese_predicate(term)) is None:
        return {term}
    plain, conjugation = predicate
    if conjugation.startswith("五段"):
        return {term, *(plain[:-1] + kana for kana in _GODAN.get(plain[-1], plain[-1]))}
    if conjugation == "形容詞":
        return {term, *(plain[:-1] + ending for ending in _ADJECTIVE)}
    if conjugation == "サ行変格" and len(plain) > len("する"):
        return {term, *(plain[:-2] + kana for kana in "さしすせ")}
    return {term, *(plain[:-1] + kana for kana in _ICHIDAN)}
