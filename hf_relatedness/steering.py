"""The processors that steer a `Responder`, and how strongly."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch

from hf_relatedness.decoding.echo_suppressor import EchoSuppressor
from hf_relatedness.decoding.entity_enhancer import EntityEnhancer
from hf_relatedness.decoding.mmi_anti_lm import MMIAntiLM
from hf_relatedness.decoding.processor import ReplyProcessor, sure_from
from hf_relatedness.decoding.repetition_suppressor import DEFAULT_STRENGTHS, RepetitionSuppressor
from hf_relatedness.decoding.short_reply_guard import ShortReplyGuard
from hf_relatedness.decoding.step import SURE
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.forms import Form
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.subject import Leaning
from hf_relatedness.intent import Intent
from hf_relatedness.model_rows import PromptMemory
from hf_relatedness.prompts import Prompter
from hf_relatedness.request import Request
from hf_relatedness.strength import DEFAULT_ALPHAS

# What a model says to a remark about nothing is nearer to its stock reply than what it says to no message at all.
_ABOUT_NOTHING = {"en": "It is, you know.", "ja": "そうなんですよ。"}


@dataclass(frozen=True)
class Steering:
    model: Any
    tokenizer: Any
    prompter: Prompter
    strategy: Strategy
    index: RelatednessIndex
    alpha: float
    form: Form
    leaning: Leaning

    def processors(self, requests: Sequence[Request], memory: PromptMemory) -> tuple[list[ReplyProcessor], list[bool]]:
        """In the order of eq. 12, so that the enhancer sees what the others leave; and which rows may be reranked."""
        model, tokenizer, form, is_paper = self.model, self.tokenizer, self.form, self.form == "paper"
        leaning = asdict(self.leaning)
        conversations = [[""] if request.plain else request.messages for request in requests]
        is_steered = torch.tensor([not request.plain for request in requests])
        enhancer = EntityEnhancer(self.index, tokenizer, conversations, self.alpha, form=form, model=model, **leaning)
        intents, share = enhancer.intents, 1.0 if is_paper else share_of_default(self.alpha)
        processors: list[ReplyProcessor] = []

        def add(processor: ReplyProcessor, only: Intent | None = None) -> None:
            processor.sure_from = (SURE if is_paper else sure_from(intents, only)) * is_steered.float()
            processors.append(processor)

        if self.strategy.anti_lm:
            prompt = self.prompter.encode(["" if is_paper else _ABOUT_NOTHING[self.index.language]])
            dials = self.strategy.anti_lm_weight, self.strategy.anti_lm_words
            anti_lm = MMIAntiLM(model, tokenizer, *dials, form=form, unconditional_prompt=prompt)
            anti_lm.unconditional.memory = memory
            add(anti_lm, Intent.CHAT)
        if share:  # the paper's baselines suppress repeats too
            add(RepetitionSuppressor(tokenizer, share * DEFAULT_STRENGTHS[form], form=form, model=model))
        add(enhancer)
        if share and not is_paper:
            against_echo = share * (1 + self.strategy.anti_lm * self.strategy.anti_lm_weight)  # it rewards echo
            add(EchoSuppressor(tokenizer, [messages[-1] for messages in conversations], against_echo), Intent.CHAT)
            if self.strategy.beams == 1:  # beam search would see ahead, and make every reply outlast the penalty
                add(ShortReplyGuard(tokenizer, self.prompter.stops, share), Intent.CHAT)
        may_rerank = is_steered & torch.tensor([is_paper or intent is not Intent.EXACT for intent in intents])
        return processors, may_rerank.tolist()


def share_of_default(alpha: float) -> float:
    """What goes with the default enhancer comes in with it, and is at full strength by its default alpha."""
    return min(1.0, alpha / DEFAULT_ALPHAS["default"])
