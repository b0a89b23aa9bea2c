"""`steer`: the token-level steering, as one argument of the stock `generate()` or `pipeline()`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList

from hf_relatedness.base.errors import InputError
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.planner import Planner, usual_planner
from hf_relatedness.decoding.processor import BatchScores
from hf_relatedness.decoding.run_tracker import Ids
from hf_relatedness.decoding.steering import Steering
from hf_relatedness.decoding.strength import Strength
from hf_relatedness.index.loading import Indexes
from hf_relatedness.models.raw_logits import RawLogits, unwrap
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor
from hf_relatedness.text.chats import Chat, History, one_for_each_prompt
from hf_relatedness.tokens.prompt_reading import chats_in
from hf_relatedness.tokens.prompts import ModelTraits

_COMPARED = 200  # characters at each end of a text; a prompt may have lost the other end


def steer(
    model: Any,
    tokenizer: Any,
    conversations: History | Sequence[History],
    *,
    index: Indexes = None,
    strength: Strength | None = None,
    alpha: float | None = None,
    topics: Sequence[str] = (),
    never: Sequence[str] = (),
    allow_offensive: bool = False,
) -> LogitsProcessorList:
    """The token-level steering of a `Responder`, to pass as `logits_processor`. The keywords are as for that.

    Args:
        conversations: for each prompt, the user's message, or the role/content messages. Each row finds its own by
            its prompt, so a pipeline may split them into batches. An encoder-decoder's rows take them in order.
    """
    chats = one_for_each_prompt(conversations)
    model, options = unwrap(model), (index, strength, alpha, topics, never, allow_offensive)
    return LogitsProcessorList(
        [_EachRun(model, usual_planner(ModelTraits.of(model), tokenizer, True, *options), chats)]
    )


class _EachRun(PlanProcessor):
    """Plans anew whenever a run starts, for the conversations that it answers."""

    def __init__(self, model: Any, planner: Planner, chats: list[Chat]) -> None:
        super().__init__([Plan()], planner.prompter.tokenizer, model)
        self._planner, self._chats = planner, chats
        self._written = [[self._as_written(text) for text in (chat.system or "", *chat.turns)] for chat in chats]
        self._model_logits = RawLogits.of(model)  # the anti-LM needs the pass before its first step too
        self._scores = torch.zeros(0, 0)

    def steer(self, input_ids: Tensor, scores: BatchScores) -> None:
        self._scores = scores.values
        super().steer(input_ids, scores)

    def _steerings(self, prompts: Ids) -> Sequence[Steering]:
        planner, chats = self._planner, self._chats_of(prompts.tolist())
        if len(chats) < len(prompts) and _are_log_probabilities(self._scores):
            beams = {"num_beams": len(prompts) // len(chats)}
            planner = replace(planner, strategy=replace(planner.strategy, generation=beams))
        return [Steering(plan, self._tokenizer) for plan in planner.plans(chats)]

    def _chats_of(self, prompts: list[list[int]]) -> list[Chat]:
        """One for each group of rows with the same prompt."""
        if self._model.config.is_encoder_decoder or not prompts[0]:  # the ids hold no prompt
            return self._chats
        prompts = prompts[:: math.gcd(*(len(list(equal)) for _, equal in groupby(prompts)))]
        texts = self._tokenizer.decode(prompts, skip_special_tokens=True)
        return list(map(self._chat_of, texts, chats_in(prompts, self._tokenizer)))

    def _chat_of(self, prompt: str, seen: Chat) -> Chat:
        """The conversation of which the prompt holds most, with what only the prompt tells of it."""
        prompt, last = _squeezed(prompt), _squeezed(seen.turns[-1])

        def fit(place: int) -> tuple[bool, bool, bool, int]:
            written = self._written[place]
            is_whole, has_ends = all(text in prompt for text in written), all(_holds(prompt, text) for text in written)
            return written[-1] == last, is_whole, has_ends, sum(map(len, written))

        places = [place for place, written in enumerate(self._written) if _holds(prompt, written[-1])]
        if not places:
            raise InputError(
                f"a prompt holds none of the {len(self._chats)} conversation(s) given to steer(); "
                f"its message is {seen.turns[-1][-60:]!r}"
            )
        told = self._chats[max(places, key=fit)]
        if not self._tokenizer.chat_template:
            return told
        # Text around the message may be an instruction, such as the system prompt of a template with no role for it.
        message = told.turns[-1].strip()
        around = seen.turns[-1].replace(message, "").strip() if message and message in seen.turns[-1] else ""
        system = "\n\n".join(filter(None, [told.under(seen.system).system, around * (around != told.system)]))
        return Chat([*seen.turns[: -len(told.turns)], *told.turns], system or told.system)

    def _as_written(self, text: str) -> str:
        """As it would come back from a prompt: a tokenizer may fold its case, or lack a character."""
        ids = self._tokenizer(text, add_special_tokens=False, verbose=False).input_ids
        return _squeezed(self._tokenizer.decode(ids, skip_special_tokens=True))


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _holds(prompt: str, text: str) -> bool:
    return text[-_COMPARED:] in prompt or text[:_COMPARED] in prompt


def _are_log_probabilities(scores: Tensor) -> bool:
    """As under beam search. A ban or a penalty may have taken some of the probability."""
    total = scores.float().logsumexp(-1)
    return bool(((total > -5) & (total < 1e-3)).all())
