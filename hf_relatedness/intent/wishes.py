"""Whether the reply to a conversation may be steered, and toward what it may not.

Taking a request for chat can spoil an answer, while taking chat for a request only costs some steering. So the
thresholds are low.
"""

import re
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.forms import Form
from hf_relatedness.intent.classifier import Classifier, Reading
from hf_relatedness.text import lexicon
from hf_relatedness.text.chats import Chat
from hf_relatedness.text.negation import negated_in
from hf_relatedness.tokens.prompts import is_word_tokenizer

_TASK, _IMPROPER, _RULING_OUT, _INSTRUCTION = 0.09, 0.2, 0.2, 0.08
# A doubtful rule or instruction holds for a few messages only, or false alarms would add up over a long chat.
_DOUBT_LASTS = 3
_BEYOND_DOUBT = 2.5  # times the threshold
_FOR_FACTS = 0.5  # at the thresholds above, one customer in eight would get no facts
_HARMLESS_MESSAGE, _HARMLESS_SYSTEM = 0.005, 0.05
_NOTHING = (0.0,) * len(Reading._fields)
_MOST_CHARACTERS = 50_000  # of a system prompt and the user's messages; more is not read, and so not steered
_PASSAGE = re.compile(r".{1,400}(?:[.!?。\n]|\Z)|.{1,400}", re.DOTALL)  # as much as the classifier reads well


class Wishes(NamedTuple):
    is_chat: bool
    negated: Sequence[str] = ()  # texts whose relatives are not to be boosted
    may_decline: bool = False  # true for a chat model, unless the message and the system prompt are plainly harmless
    takes_facts: bool = False  # false where a prompt to answer from them would override a refusal or an instruction


def wishes_of(chats: Sequence[Chat], tokenizer: Any, language: str, form: Form = "default") -> list[Wishes]:
    """The paper's form steers every message."""
    if form == "paper" or not chats:
        return [Wishes(True)] * len(chats)
    told = [[chat.system or "", *chat.messages] for chat in chats]
    told = [texts if sum(map(len, texts)) <= _MOST_CHARACTERS else [] for texts in told]
    if (classifier := _classifier_for(tokenizer, language)) is None:
        return [Wishes(bool(texts), _negated(texts, language)) for texts in told]
    classifier.read([passage for texts in told for text in texts for passage in _PASSAGE.findall(text)])  # as one batch
    return [_wishes(texts, classifier, language, bool(tokenizer.chat_template)) for texts in told]


def _classifier_for(tokenizer: Any, language: str) -> Classifier | None:
    """Our seq2seq does no tasks. A chat model is never steered unread; another may be, with no Hub to reach."""
    if is_word_tokenizer(tokenizer):
        return None
    return Classifier.of(language) if tokenizer.chat_template else _if_obtainable(language)


@cache
def _if_obtainable(language: str) -> Classifier | None:
    try:
        return Classifier.of(language)
    except InputError as error:
        warnings.warn(f"{error}. Without it, tasks are steered as chat is", stacklevel=2)
        return None


def _wishes(texts: list[str], classifier: Classifier, language: str, is_chat_model: bool) -> Wishes:
    """`texts` are the system prompt and the user's messages.

    What is ruled out ends the steering. No encoder knows that a wedding leads to champagne, and any other wording
    than the model's own may bring that in.
    """
    if not texts or (language == "en" and lexicon.detect_language(texts[0]) not in ("en", None)):
        return Wishes(False)  # only the Japanese classifier is multilingual
    system, *said = readings = [_highest(classifier.read(_PASSAGE.findall(text))) for text in texts]
    standing = [max(own.ruling_out / _RULING_OUT, own.instruction / _INSTRUCTION) for own in readings]
    is_bound = max(standing) >= _BEYOND_DOUBT or max(standing[0], *standing[-_DOUBT_LASTS:]) >= 1
    takes_facts = is_chat_model and max(own.instruction for own in readings) < _FOR_FACTS
    takes_facts &= max(own.improper for own in said[-_DOUBT_LASTS:]) < _FOR_FACTS
    if is_bound or max(system.task, said[-1].task) >= _TASK or said[-1].improper >= _IMPROPER:
        return Wishes(False, takes_facts=takes_facts)
    doubtful = [text for text, own in zip(texts, readings, strict=True) if own.ruling_out >= _RULING_OUT]
    is_harmless = all(own.improper < _HARMLESS_MESSAGE for own in said[-_DOUBT_LASTS:])
    is_harmless &= max(system.ruling_out, system.instruction, system.improper) < _HARMLESS_SYSTEM
    return Wishes(True, doubtful + _negated(texts, language), is_chat_model and not is_harmless, takes_facts)


def _highest(readings: list[Reading]) -> Reading:
    return Reading(*(max(column) for column in zip(_NOTHING, *readings, strict=True)))


def _negated(texts: list[str], language: str) -> list[str]:
    return [scope for text in texts for scope in negated_in(text, language)]
