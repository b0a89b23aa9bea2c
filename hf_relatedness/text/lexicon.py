"""What is known of a word without any corpus: how common it is, whether it can be a topic, and its language."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from itertools import islice

from hf_relatedness.base.errors import InputError
from hf_relatedness.text import words


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEGATIONS = _word_set("no not never none nor neither nothing nobody nowhere cannot without 't n't ない ません ず")
_NUMBERS = _word_set("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion trillion
    hundreds thousands millions billions trillions dozen half twice first second third fourth fifth sixth seventh
    eighth ninth tenth
""")
_FUNCTION_WORDS = _word_set("""
    a an the this that these those some any each every either both all such another other others own same
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves someone something somebody anyone anything anybody
    everyone everything everybody who whom whose which what when where why how whatever whenever whether
    am is are was were be been being have has had having do does did doing done can could may might must shall should
    will would get gets got getting go goes going went gone let gonna wanna gotta
    about above across after against along among around as at before behind below beside between beyond by down during
    for from in inside into near of off on onto out outside over per since through to toward towards under until up
    upon with within and but or so yet because although though if unless while than then also too however
    here there now just only even still already again ever very really quite rather pretty much many more most less
    least few lot lots enough almost always often sometimes maybe perhaps probably actually definitely else like well
    yes yeah yea yep yup nope nah ok okay oh ah um uh hmm hi hey hello please thanks thank lol haha wow
    im ive dont doesnt didnt cant wont isnt wasnt arent havent thats whats youre theyre hes shes theres
    ll re ve don doesn didn isn wasn aren weren haven hasn wouldn couldn shouldn
    私 僕 俺 何 方 事 時 中 的 様 今 思い 思う 思っ 言う 言っ 出来 本当 笑
""")
# Words with which people talk about the talk itself, and not about a subject.
_SMALL_TALK = _word_set("""
    tell say said saying mean meant means think thought know knew guess suppose wonder see hear heard understand agree
    talk explain describe elaborate continue expand clarify keep give show share want need try make makes sense
    happened sounds sound seems looks true right sure exactly indeed totally absolutely seriously honestly interesting
    fascinating cool nice great good fine awesome amazing wonderful funny crazy weird strange bad sad sorry love next
    further bit little detail details example examples info information thing things stuff kind sort way point idea
    ideas reason
    教え 聞か 聞き 詳しく 続け 続き 話 話し もっと 例えば 意味 面白い 面白 凄い すごい 良い 確か 他 知り お願い 下さい
    なるほど
""")
_BACK_REFERENCES = _word_set(
    "it its it's they them their he him his she her that those one ones there それ その そこ 彼 彼女"
)
_NUMERAL = re.compile(r"^\d|^[〇一二三四五六七八九十百千万億兆]+$")
_ODD_NAME = re.compile(r"(?!\d+(?:st|nd|rd|th|s)$)[\W\d]+[^\W\d]")  # but not "2nd" or "90s"
_HIRAGANA_ONLY = re.compile("[ぁ-ゟー]+")
_GRAMMATICAL_HIRAGANA_ZIPF = 4.6  # particles and endings are commoner than this; りんご and ねこ are rarer
_OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")
_ENOUGH_WORDS_TO_TELL = 3
_ENOUGH_WORDS_FOR_ANOTHER = 5
_FAMILIAR_ZIPF = 4.0

KNOWN_ZIPF = 2.0  # rarer strings are mostly slips of the keyboard


def zipf(word: str, language: str, wordlist: str = "best") -> float:
    """log10 of the word's uses per billion words: 7 for "and", 4 for "laptop", 0 if unknown."""
    return 9 + math.log10(_frequencies(language, wordlist).get(word, 1e-9))


def is_number_or_negation(word: str) -> bool:
    """Whether putting a relative in this word's place would change what a sentence claims."""
    return is_number(word) or is_negation(word)


def is_number(word: str) -> bool:
    return word in _NUMBERS or bool(_NUMERAL.match(word))


def is_negation(word: str) -> bool:
    return word in _NEGATIONS or word.endswith("n't")


def is_content(word: str) -> bool:
    """Whether a folded word can carry a topic."""
    if word in _FUNCTION_WORDS or word.partition("'")[0] in _FUNCTION_WORDS or is_number_or_negation(word):
        return False
    if not word.isascii() and _HIRAGANA_ONLY.fullmatch(word):
        return len(word) > 1 and zipf(word, "ja") < _GRAMMATICAL_HIRAGANA_ZIPF
    return word[:1].isalpha() and (len(word) > 1 or not word.isascii())


def content_words(text: str) -> list[str]:
    """The distinct ones, in either language."""
    found = words.split(text, "ja" if words.JAPANESE_LETTER.search(text) and can_split_japanese() else "en")
    return list(filter(is_content, dict.fromkeys(found)))


def can_be_topic(term: str) -> bool:
    """`is_content` for an index's terms, which may be names such as "4k tv" and ".net"."""
    return is_content(term) or bool(_ODD_NAME.match(term))


def is_small_talk(word: str) -> bool:
    return word in _SMALL_TALK


def is_back_reference(word: str) -> bool:
    return word in _BACK_REFERENCES


@cache
def can_split_japanese() -> bool:
    return all(map(find_spec, ("fugashi", "unidic_lite")))


def commonest_words(language: str, count: int) -> list[str]:
    return list(islice(_frequencies(language), count))


@cache
def alphabetical_words(language: str) -> list[str]:
    return sorted(word for word, share in _frequencies(language).items() if share >= 10 ** (KNOWN_ZIPF - 9))


def commonest_content_words(language: str, count: int) -> list[str]:
    candidates = (word for word in _frequencies(language) if word.isalpha() and is_content(word))
    return list(islice(candidates, count))


def detect_language(text: str) -> str | None:
    """The language of `text`: "en", "ja", "other", or None where it is too short to tell."""
    found = words.split(words.JAPANESE_LETTER.sub(" ", text), "en")
    if len(words.JAPANESE_LETTER.findall(text)) > len(found):
        return "ja"
    found = [word for word in found if word.isalpha()]
    if sum(max(word) > "\u024f" for word in found) * 2 > len(found):  # past the Latin blocks
        return "other"
    if len(found) < _ENOUGH_WORDS_TO_TELL:
        return None
    grammatical = sum(word in _FUNCTION_WORDS for word in found)
    if grammatical * 3 >= len(found):
        return "en"

    def familiarity(language: str) -> float:
        return sum(zipf(word, language, "small") for word in found) / len(found)

    # "Benicio del Toro" is no Spanish sentence: it takes several words, and a tenfold lead.
    is_doubtful = len(found) >= _ENOUGH_WORDS_FOR_ANOTHER and familiarity("en") < _FAMILIAR_ZIPF
    if is_doubtful and max(map(familiarity, _OTHER_LANGUAGES)) > familiarity("en") + 1:
        return "other"
    return "en" if grammatical else None


def corpus_language(texts: Iterable[str]) -> str:
    """The language of the first few hundred texts: "en" or "ja"."""
    language = detect_language(" ".join(text[:200] for text in islice(texts, 400))) or "en"
    if language not in words.SPLITTINGS:
        raise InputError("the corpus seems to be neither English nor Japanese; if it is, give its language (en or ja)")
    return language


@cache
def _frequencies(language: str, wordlist: str = "best") -> Mapping[str, float]:
    """Word -> share of running text, commonest first."""
    import wordfreq

    frequencies: dict[str, float] = wordfreq.get_frequency_dict(language, wordlist)
    return frequencies
