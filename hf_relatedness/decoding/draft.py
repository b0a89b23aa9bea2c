"""A reply so far, as the rules see it: without its prompt, and without a reasoning model's thinking."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.tokens.spelling import LONGEST_WORD
from hf_relatedness.tokens.vocabulary import NO_TOKEN, Token, Vocabulary

_MOST_TOKENS_A_WORD = 4  # a reply of nothing but spaces must not stay at its first words
_LONGEST_TAG = 20  # in characters, and so in tokens


class Rule(ABC):
    """One formula, with the tables that it needs for one plan. What it must know of the reply so far is its note."""

    yields = True  # to thinking, to code and to a refusal

    @abstractmethod
    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None: ...

    def note(self, before: Any, draft: "Draft") -> Any:
        """Its note after the draft's last token, from the note `before` it. That is None at the start of a reply."""
        return None

    @abstractmethod
    def steer(self, scores: Scores, draft: "Draft", note: Any) -> None:
        """Change the scores of the next token. None may rise from a ban."""


@dataclass(slots=True)
class Draft:
    """`then` gives a new one, so that beams can part and assisted decoding can go back."""

    plan: Plan
    vocabulary: Vocabulary
    rules: Sequence[Rule]
    written: tuple[int, ...] = ()  # every token since the prompt
    tail: str = ""  # the end of the raw text, the prompt's included
    is_thinking: bool = False
    tokens: tuple[int, ...] = ()  # the reply's own
    last: Token = NO_TOKEN
    starts_word: bool = False  # whether the last token is not the rest of the word before it
    runs: tuple[bytes | None, ...] = ()  # the text of the last 1, 2, ... tokens; None if it starts inside a word
    words: int = 0  # words and marks that have been begun
    has_code: bool = False
    notes: dict[type[Rule], Any] = field(default_factory=dict)

    @staticmethod
    def start(plan: Plan, vocabulary: Vocabulary, rules: Sequence[Rule], prompt: Sequence[int]) -> "Draft":
        """A chat template may end by opening the thinking."""
        tail = "".join(vocabulary[token].raw for token in prompt[-_LONGEST_TAG:])
        return Draft(plan, vocabulary, rules, (), "", tail.endswith(vocabulary.thinking_tags.opening))._noted({})

    def then(self, token: int) -> "Draft":
        own, tags = self.vocabulary[token], self.vocabulary.thinking_tags
        tail = self.tail[-_LONGEST_TAG:] + own.raw
        shared = self.plan, self.vocabulary, self.rules, (*self.written, token), tail
        if self.is_thinking or tags.opening in tail or tags.closing in tail:
            opened, closed = (tail.rfind(tag, max(0, len(tail) - len(own.raw) - len(tag) + 1)) for tag in tags)
            if self.is_thinking or opened != closed:  # the token ends a tag
                return Draft(*shared, is_thinking=opened >= closed)._noted({})
        starts_word = not (own.joins_word and self.last.leaves_open)
        longer = [None if run is None else run + own.piece for run in self.runs[: LONGEST_WORD - 1]]
        return Draft(
            *shared,
            tokens=(*self.tokens, token),
            last=own,
            starts_word=starts_word,
            runs=(own.bare if starts_word else None, *longer),
            words=self.words + (starts_word and bool(own.bare)),
            has_code=self.has_code or "`" in own.raw or "{" in own.raw,
        )._noted(self.notes)

    def after(self, tokens: Sequence[int]) -> "Draft":
        return reduce(Draft.then, tokens, self)

    def _noted(self, before: dict[type[Rule], Any]) -> "Draft":
        self.notes = {type(rule): rule.note(before.get(type(rule)), self) for rule in self.rules}
        return self

    @property
    def is_exempt(self) -> bool:
        return self.is_thinking or (self.has_code and self.plan.form == "default")

    @property
    def needs_unconditional(self) -> bool:
        """Whether the adapter is to run the model on the plan's `unconditional_prompt` and these `tokens`."""
        return bool(self.plan.anti_lm_weight) and self.is_within(self.plan.anti_lm_words) and not self.is_exempt

    def is_within(self, words: int) -> bool:
        """Whether the reply has begun fewer words and marks than that."""
        return self.words < words and len(self.tokens) < words * _MOST_TOKENS_A_WORD

    def is_protected(self, scores: Scores) -> bool:
        """Whether the top token is a number, a negation, the end, or a name, which no other may replace."""
        top = self.vocabulary[scores.top]
        if not (top.is_protected or (top.is_capitalised and not self.last.ends_sentence)):
            return False
        return scores.confidence * len(scores.values) > 1.01  # among equal scores, no token is the top one
