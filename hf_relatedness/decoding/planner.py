"""Conversations to plans: read each once, decide how freely it may be steered, and score words for it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from hf_relatedness.base.forms import Form
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.repetition import DEFAULT_STRENGTHS
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.decoding.strength import alpha_of, share_of_default
from hf_relatedness.decoding.usual_strategy import usual_preset, usual_strategy
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.loading import Indexes, load_index
from hf_relatedness.index.subjects import Preferences, Subjects
from hf_relatedness.intent.wishes import Wishes, wishes_of
from hf_relatedness.text.chats import Chat
from hf_relatedness.text.lexicon import detect_language
from hf_relatedness.tokens.prompts import ModelTraits, Prompter, language_of, never_empty

# What a model says to a remark about nothing is nearer to its stock reply than what it says to no message at all.
_ABOUT_NOTHING = {"en": "It is, you know.", "ja": "そうなんですよ。"}
_TURNS_REMEMBERED, _LONGEST_TURN = 12, 600  # of the model's own; characters


@dataclass(frozen=True)
class Planner:
    """With no index, only the ban and what the strategy itself needs are left."""

    prompter: Prompter
    strategy: Strategy
    index: RelatednessIndex | None
    alpha: float
    form: Form = "default"
    preferences: Preferences = Preferences()  # noqa: RUF009

    def plans(self, chats: Sequence[Chat], plain: Sequence[bool] = (), with_facts: bool = False) -> list[Plan]:
        """One for each chat. Those marked `plain` are planned as with no index.

        `with_facts` is for a caller who puts them in the prompt. An answer from facts is not steered.
        """
        chats = [chat.under(self.prompter.system) for chat in chats]
        steered = {row for row in range(len(chats)) if self.index and not (plain and plain[row])}
        read = range(len(chats)) if self.strategy.varied_words else sorted(steered)
        tokenizer = self.prompter.tokenizer
        language = self.index.language if self.index else language_of(tokenizer)
        wishes = dict(zip(read, wishes_of([chats[row] for row in read], tokenizer, language, self.form), strict=True))
        told = [row for row in steered if with_facts and self.alpha and wishes[row].takes_facts]
        facts = {row: self.index.facts(chats[row].messages) for row in told} if self.index else {}
        rows = [row for row in sorted(steered) if wishes[row].is_chat and not facts.get(row)]
        related: dict[int, dict[str, float]] = {}
        if rows and self.index:
            subjects = Subjects(self.index, self.form, self.preferences)
            found = subjects.related([chats[row].messages for row in rows], [wishes[row].negated for row in rows])
            related = dict(zip(rows, found, strict=True))
        return [
            replace(
                self._plan(chat, wishes.get(row, Wishes(False)), related.get(row), language), facts=facts.get(row, ())
            )
            for row, chat in enumerate(chats)
        ]

    def _plan(self, chat: Chat, wishes: Wishes, related: dict[str, float] | None, language: str) -> Plan:
        strategy, is_paper = self.strategy, self.form == "paper"
        plan = Plan(self.form, language, chat.turns[-1], self.preferences.never, may_decline=wishes.may_decline)
        if wishes.is_chat and strategy.varied_words:
            seed = zlib.crc32("\n".join(chat.messages).encode())
            plan = replace(plan, varied_words=strategy.varied_words, varied_seed=seed)
        earlier = [turn[:_LONGEST_TURN] for turn in chat.turns[1::2][-_TURNS_REMEMBERED:] if turn]
        if earlier and detect_language(chat.turns[-1][:_LONGEST_TURN]) not in (language, None):
            earlier = []
        if related is None or not (related or is_paper or earlier):  # then the reply is the model's own
            return plan

        # Held back through an opening that might be a refusal, the anti-LM would join in mid-phrase, and make nonsense.
        anti_lm_weight = strategy.anti_lm_weight * strategy.anti_lm
        if anti_lm_weight and not wishes.may_decline:
            prompt = self.prompter.encode_chat(Chat(["" if is_paper else _ABOUT_NOTHING[language]], chat.system))
            plan = replace(plan, anti_lm_weight=anti_lm_weight, anti_lm_words=strategy.anti_lm_words)
            plan = replace(plan, unconditional_prompt=never_empty(prompt, self.prompter.tokenizer))
        plan = replace(plan, may_rerank=True, related=related, alpha=self.alpha)
        if is_paper:  # the paper's baselines suppress repeats too
            return replace(plan, repetition=DEFAULT_STRENGTHS["paper"])
        share = share_of_default(self.alpha)
        return replace(
            plan,
            repetition=share * DEFAULT_STRENGTHS["default"],
            echo=share * (1 + anti_lm_weight),  # the anti-LM rewards echo
            short_reply=share * (strategy.beams == 1),  # beams would see ahead, and outlast the penalty
            endings=self.prompter.stops,
            earlier_turns=earlier if share else (),
        )


def usual_planner(
    traits: ModelTraits,
    tokenizer: Any,
    has_anti_lm: bool,
    index: Indexes = None,
    strength: str | None = None,
    alpha: float | None = None,
    topics: Sequence[str] = (),
    never: Sequence[str] = (),
    allow_offensive: bool = False,
) -> Planner:
    """The default steering, for a caller who writes the prompts and runs the search."""
    alpha, preferences = alpha_of(strength, alpha), Preferences(topics, never, allow_offensive)
    index = load_index(index, language_of(tokenizer), bool(tokenizer.chat_template), default_index)
    strategy = usual_strategy(usual_preset(traits, tokenizer, "default", alpha, has_anti_lm), alpha)
    return Planner(Prompter(traits, tokenizer, "", 1), strategy, index, alpha, "default", preferences)


@lru_cache(2)
def default_index(language: str) -> RelatednessIndex:
    return RelatednessIndex.from_encoder(language=language)
