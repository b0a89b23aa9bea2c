"""The processors that a batch of conversations gets, and how strongly each acts on each."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from hf_relatedness.chats import Chat
from hf_relatedness.decoding.diverse_groups import DiverseGroups
from hf_relatedness.decoding.echo_suppressor import EchoSuppressor
from hf_relatedness.decoding.entity_enhancer import EntityEnhancer
from hf_relatedness.decoding.joined import Joined
from hf_relatedness.decoding.mmi_anti_lm import MMIAntiLM
from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.decoding.repetition_suppressor import DEFAULT_STRENGTHS, RepetitionSuppressor
from hf_relatedness.decoding.short_reply_guard import ShortReplyGuard
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy
from hf_relatedness.decoding.varied_opening import VariedOpening
from hf_relatedness.decoding.word_ban import WordBan
from hf_relatedness.errors import require_one_of
from hf_relatedness.forms import Form
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.subject import Leaning
from hf_relatedness.intent.wishes import wishes_of
from hf_relatedness.model_rows import PromptMemory
from hf_relatedness.prompts import Prompter, is_t5
from hf_relatedness.saved_style import OWN_LANGUAGE, OWN_STRATEGY
from hf_relatedness.seq2seq.tokenization_recurrent import WordTokenizer
from hf_relatedness.strength import DEFAULT_ALPHAS

# What a model says to a remark about nothing is nearer to its stock reply than what it says to no message at all.
_ABOUT_NOTHING = {"en": "It is, you know.", "ja": "そうなんですよ。"}


@dataclass(frozen=True)
class Steering:
    """With no index, only the ban and what the strategy itself needs are left."""

    model: Any
    tokenizer: Any
    prompter: Prompter
    strategy: Strategy
    index: RelatednessIndex | None
    alpha: float
    form: Form
    leaning: Leaning

    @property
    def language(self) -> str:
        return self.index.language if self.index else language_of(self.tokenizer)

    def processors(
        self, chats: Sequence[Chat], plain: Sequence[bool] = (), memory: PromptMemory | None = None
    ) -> tuple[list[ReplyProcessor], list[bool]]:
        """For a batch with a prompt for each chat; and which of the chats are steered."""
        tokenizer, strategy = self.tokenizer, self.strategy
        chats = [chat.under(self.prompter.system) for chat in chats]
        is_steered = torch.full((len(chats),), self.index is not None) & ~torch.tensor(list(plain) or False)
        joined: list[ReplyProcessor] = []
        if self.index is not None and is_steered.any():
            joined, is_steered = self._related(self.index, chats, is_steered, memory)
        if strategy.varied_words:
            varied = VariedOpening(tokenizer, ["\n".join(chat.messages) for chat in chats], strategy.varied_words)
            joined.append(varied)

        processors: list[ReplyProcessor] = [WordBan(tokenizer, self.leaning.never)] if self.leaning.never else []
        if joined:
            wishes = wishes_of(chats, tokenizer, self.language, self.form)
            processors.append(Joined(joined, tokenizer, self.form, self.model, wishes, self.language))
        if strategy.groups > 1:
            shape = strategy.groups, strategy.beams
            processors.append(DiverseGroups(tokenizer, *shape, strategy.diversity_penalty, self.prompter.stops))
        return processors, is_steered.tolist()

    def _related(
        self, index: RelatednessIndex, chats: list[Chat], wanted: Tensor, memory: PromptMemory | None
    ) -> tuple[list[ReplyProcessor], Tensor]:
        """In the order of eq. 12, so that the enhancer sees what the others leave."""
        model, tokenizer, form, is_paper = self.model, self.tokenizer, self.form, self.form == "paper"
        chats = [chat if is_wanted else Chat([""]) for chat, is_wanted in zip(chats, wanted.tolist(), strict=True)]
        enhancer = EntityEnhancer(index, tokenizer, chats, self.alpha, form=form, model=model, **asdict(self.leaning))
        is_steered = wanted & torch.tensor([is_paper or own.is_chat for own in enhancer.wishes])
        share = 1.0 if is_paper else share_of_default(self.alpha)
        processors: list[ReplyProcessor] = []

        def add(processor: ReplyProcessor, prompts: Tensor = is_steered) -> None:
            processor.steered_prompts = prompts
            processors.append(processor)

        # Held back through an opening that might be a refusal, the anti-LM would join in mid-phrase, and make nonsense.
        is_free = is_steered & torch.tensor([is_paper or not own.may_be_declined for own in enhancer.wishes])
        is_free = is_free if tokenizer.chat_template else is_steered
        systems = [chat.system for chat in compress(chats, is_free.tolist())]
        for system in dict.fromkeys(systems) if self.strategy.anti_lm else ():
            prompt = self.prompter.encode_chat(Chat(["" if is_paper else _ABOUT_NOTHING[index.language]], system))
            dials = self.strategy.anti_lm_weight, self.strategy.anti_lm_words
            anti_lm = MMIAntiLM(model, tokenizer, *dials, form=form, unconditional_prompt=prompt)
            anti_lm.unconditional.memory, memory = memory, None  # it holds one prompt
            add(anti_lm, is_free & torch.tensor([chat.system == system for chat in chats]))
        if share:  # the paper's baselines suppress repeats too
            add(RepetitionSuppressor(tokenizer, share * DEFAULT_STRENGTHS[form], form=form, model=model))
        add(enhancer)
        if share and not is_paper:
            against_echo = share * (1 + self.strategy.anti_lm * self.strategy.anti_lm_weight)  # it rewards echo
            add(EchoSuppressor(tokenizer, chats, against_echo, language=index.language))
            if self.strategy.beams == 1:  # beam search would see ahead, and make every reply outlast the penalty
                add(ShortReplyGuard(tokenizer, self.prompter.stops, share))
        return processors if is_steered.any() else [], is_steered


def share_of_default(alpha: float) -> float:
    """What goes with the default enhancer comes in with it, and is at full strength by its default alpha."""
    return min(1.0, alpha / DEFAULT_ALPHAS["default"])


def usual_strategy(model: Any, tokenizer: Any, form: Form, alpha: float) -> Strategy:
    """Its anti-LM comes in with the enhancer."""
    usual = STRATEGIES[usual_preset(model, tokenizer, form)]
    return replace(usual, anti_lm_weight=usual.anti_lm_weight * share_of_default(alpha)) if usual.anti_lm else usual


def usual_preset(model: Any, tokenizer: Any, form: Form) -> str:
    """Instruction tuning is what gives a model its stock openings; others lose more by the anti-LM than they gain."""
    if form == "default" and (own := tokenizer.init_kwargs.get(OWN_STRATEGY)):
        require_one_of("the strategy that the model names", own, STRATEGIES)
        return str(own)
    return "light-antilm" if form == "default" and (tokenizer.chat_template or is_t5(model)) else "greedy"


def language_of(tokenizer: Any) -> str:
    """Only our own tokenizer, or a style's, says what language its model speaks."""
    return tokenizer.language if isinstance(tokenizer, WordTokenizer) else tokenizer.init_kwargs.get(OWN_LANGUAGE, "en")
