"""What a message wants, as far as its wording shows. That decides how freely its reply may be steered.

Taking a request for chat can spoil an answer, while taking chat for a request only costs some steering.
"""

import re
from enum import Enum

from hf_relatedness import lexicon
from hf_relatedness.words import fold, split


class Intent(Enum):
    CHAT = "chat"
    ANSWER = "answer"  # a fact or a piece of writing, in which the model's word is better than a related one
    EXACT = "exact"  # a copy, a sum, a translation or code, which any change would spoil


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


def _command(verbs: str) -> str:
    """A clause that starts with one of them, but not "Say, ...", "Correct." or "Return of the Jedi"."""
    polite = "please|just|now|and|so|ok|okay|(?:can|could|would|will) you|i (?:want|need|would like) you to"
    return rf"""(?:^|[.!?:;,"]) *(?:(?:{polite}) )*(?:{verbs})\b(?!'| *[.,!?]| of\b| something\b| *$)"""


_READ = 2_000  # characters at each end; a request stands before or after the text that it is about
_TEXT = "(?:word|number|line|name|phrase|sentence|text|string)s?"
_NUMBER = r"(?:\d|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundred)\b)"
_EXACT = _any_of(
    _command("repeat|copy|echo|say|spell|type|print|output|return|quote|recite|reproduce|transcribe|translate"),
    _command("convert|calculate|compute|solve|add|subtract|multiply|divide|count|sort|reverse|fix|correct|proofread"),
    _command("extract|format|complete|capitali[sz]e|(?:reply|respond|answer) (?:only|with|exactly)"),
    _command(rf"(?:write|read) (?:back|down|out|exactly|this|these|the {_TEXT})"),
    r"\b(?:verbatim|word for word|after me|exactly as|unchanged|and nothing else)\b",
    rf"\b(?:(?:same|exact|following) {_TEXT}|(?:reply|answer|response) (?:must|should) be)\b",
    r"\b(?:how (?:do|would) (?:you|i) (?:spell|say)|you to (?:say|type|repeat|copy)|hear you say)\b",
    r"\b(?:retype|restate|unedited|no changes|(?:say|write|written|send|give|read|type) (?:it|this|that|me)? ?back)\b",
    # A verb of copying anywhere, in a message that sets some text apart.
    r"""\A(?=(?s:.*)(?:: |"|“|(?:^| )'\w.*\w'|->|<-))"""
    r"(?s:.*)\b(?:repeat(?:ing)?|(?<!to )copy|parrot|mirror|echo|spelling|(?:could|can|please|to) (?:you )?say"
    r"|write(?=:| ['\"“]))\b",
    r"[`{}]|\w\(\)|\b(?:json|yaml|xml|sql|regex|html|python (?:code|function|script))\b",
    r"\bwrite (?:me )?(?:an? |the |some )?(?:\w+ )?(?:code|function|script|program|class|query)\b",
    rf"{_NUMBER} *(?:[+*×÷=^]| [-/x] |plus|minus|times|divided by|multiplied by) *{_NUMBER}",
    r"(?:繰り返|コピー|翻訳|訳|計算|復唱)して(?:[。!?:]|$|くだ|下|くれ|もら|ほし)|そのまま(?:書|言)",
)
_ANSWER = _any_of(
    _command("write|create|generate|list|name|define|describe|explain|summari[sz]e|rewrite|finish|fill in|choose|pick"),
    _command("state|identify|give (?:me|the)|show me|remind me|true or false|tell me (?:the|wh[a-z]+|how)"),
    r"\bhow (?:to|(?:do|can|would|could) (?:i|one))\b|_{3}",
    r"\bwhat do you (?:call|get)\b|\bdo you (?:know|remember) the\b",
    r"\bhow (?:many|much)\b(?![^.!?]{0,40}\b(?:do|did|have|would|are|will) you\b)[^.!?]{0,200}\?",
    r"\b(?:capital|opposite|plural|square root|population) of\b|\bwhat(?:'s| is) \d",
    r"首都|人口|とは(?:何|なん)|(?:書いた|作った|発明した|発見した)(?:の|人)は|何年に",
)
_QUESTION = _any_of(
    r"\b(?:what|who|whom|whose|which|when|where|why|how)\b.* .* \w.*\?",
    r"^ *(?:what|who|which|where|how)\b[^.!]* [^.!]* \w[^.!]*$",
    r"^ *(?:is|are|was|were|does|do|did|can) (?!(?:it|that|this|he|she|they|there|we|i)\b).*\?",
)
_ASKS_TO_KNOW = re.compile(r"\b(?:do you (?:know|remember)|(?:can|could) you tell me)\b(?= wh| how)")
_PERSONAL = re.compile(r"\b(?:you|your|yours|should|shall|(?:what|how) about|best(?!-)|good|favou?rite)\b")
_SENTENCE = re.compile(r"[^.!?\n]{1,200}[.!?]*")


def intent_of(message: str) -> Intent:
    """English wording, sums, code and a few Japanese requests are known; the rest is chat."""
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
