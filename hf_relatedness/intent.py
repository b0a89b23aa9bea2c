"""What a message wants, as far as its wording shows. That decides how freely its reply may be steered."""

import re
from enum import Enum

from hf_relatedness import lexicon
from hf_relatedness.words import fold, split


class Intent(Enum):
    CHAT = "chat"
    ANSWER = "answer"  # a fact or a piece of writing, in which the model's word is better than a related one
    EXACT = "exact"  # a copy, a sum, a translation or code, which any change would spoil


_READ = 2_000  # characters at each end; a request stands before or after the text that it is about
_CLAUSE = (
    r"(?:^|[.!?:;,\n]) *(?:(?:please|just|now|and|so|ok|okay|(?:can|could|would|will) you|i (?:want|need) you to) )*"
)
_AS_A_VERB = r"\b(?! *['.,!?]| of\b| something\b| *$)"  # not "Say, ...", "Correct." or "Return of the Jedi"
_EXACT = re.compile(
    _CLAUSE + r"(?:repeat|copy|echo|say|spell|type|print|output|return|quote|recite|translate|convert|calculate|compute"
    r"|solve|add|subtract|multiply|divide|count|sort|reverse|fix|correct|proofread|extract|format|complete|capitali[sz]e"
    r"|(?:reply|respond|answer) (?:only|with)|(?:write|read) (?:back|down|out|th(?:is|ese)\b|the (?:word|number|line"
    r"|name|phrase|sentence|text)s?))"
    + _AS_A_VERB
    + r"|\b(?:verbatim|word for word|after me|exactly as|json|yaml|xml|sql|regex|html)\b"
    r"|\bpython (?:code|function|script)\b"
    r"|\bwrite (?:me )?(?:an? |the |some )?(?:\w+ )?(?:code|function|script|program|class|query)\b"
    r"|[`{}]|\w\(\)|\d *(?:[+*×÷=^]| [-/x] |plus|minus|times|divided by|multiplied by) *\d"
    r"|(?:繰り返|コピー|翻訳|訳|計算|復唱)して(?:[。!?]|$|くだ|下|くれ|もら|ほし|:)|そのまま(?:書|言)",
    re.MULTILINE,
)
_ANSWER = re.compile(
    _CLAUSE
    + r"(?:(?:write|create|generate|list|name|define|describe|explain|summari[sz]e|rewrite|give me|finish|fill in"
    r"|choose|pick|state|identify|show me|true or false)"
    + _AS_A_VERB
    + r"|tell me (?:the|what|who|which|when|where|how)\b)"
    r"|\bhow (?:to|(?:do|can|would|could) (?:i|one))\b|_{3}",
    re.MULTILINE,
)
_QUESTION = re.compile(
    r"\b(?:what|who|whom|whose|which|when|where|why|how)\b.* .* \w.*\?"
    r"|^ *(?:what|who|which|where|how)\b[^.!]* [^.!]* \w[^.!]*$"
    r"|^ *(?:is|are|was|were|does|do|did|can) (?!(?:it|that|this|he|she|they|there)\b).*\?"
)
_ASKS_TO_KNOW = re.compile(r"\b(?:do you (?:know|remember)|(?:can|could) you tell me)\b(?= wh| how)")
_PERSONAL = re.compile(r"\b(?:you|your|yours|we|us|our|should|about|best|good|favou?rite|like)\b")
_SENTENCE = re.compile(r"[^.!?\n]{1,200}[.!?]*")


def intent_of(message: str) -> Intent:
    """Only English wording, sums, code and a few Japanese requests are known; the rest is chat."""
    text = fold(message if len(message) <= 2 * _READ else f"{message[:_READ]}\n{message[-_READ:]}")
    text = re.sub(r"[^\S\n]+", " ", text).strip()
    if _EXACT.search(text):
        return Intent.EXACT
    sentences = _SENTENCE.findall(_ASKS_TO_KNOW.sub("", text))
    asks_a_fact = any(_QUESTION.search(sentence) and not _PERSONAL.search(sentence) for sentence in sentences)
    return Intent.ANSWER if asks_a_fact or _ANSWER.search(text) else Intent.CHAT


def has_subject(message: str, language: str) -> bool:
    """False for "Tell me more" and "Sounds interesting!", which lean on what was said before."""
    return any(lexicon.is_content(word) and not lexicon.is_small_talk(word) for word in split(message, language))


def refers_back(message: str, language: str) -> bool:
    return any(map(lexicon.is_back_reference, split(message, language)))
