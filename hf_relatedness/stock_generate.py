"""`steer`: the whole default steering, as one argument of the stock `generate()` or `pipeline()`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any, cast

import torch
from torch import Tensor
from transformers import LogitsProcessor, LogitsProcessorList

from hf_relatedness.chats import Chat, History, one_for_each_prompt
from hf_relatedness.decoding.raw_logits import RawLogits, unwrap
from hf_relatedness.decoding.step import StepTracker, group_size
from hf_relatedness.errors import InputError
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.subject import Leaning
from hf_relatedness.index.vocabulary import Vocabulary
from hf_relatedness.names import Name
from hf_relatedness.prompt_reading import chats_in
from hf_relatedness.prompts import Prompter
from hf_relatedness.steering import Steering, language_of, usual_strategy
from hf_relatedness.strength import Strength, alpha_of

_COMPARED = 200  # characters at each end of a text; a prompt may have lost the other end


def steer(
    model: Any,
    tokenizer: Any,
    conversations: History | Sequence[History],
    *,
    index: RelatednessIndex | Name | None = None,
    strength: Strength | None = None,
    alpha: float | None = None,
    topics: Sequence[str] = (),
    never: Sequence[str] = (),
    allow_offensive: bool = False,
) -> LogitsProcessorList:
    """The steering of a `Responder`, to pass as `logits_processor`. The keywords are as for that.

    Args:
        conversations: for each prompt, the user's message, or the role/content messages. Each row finds its own by
            its prompt, so a pipeline may split them into batches. An encoder-decoder's rows take them in order.
    """
    chats = one_for_each_prompt(conversations)
    model, alpha, leaning = unwrap(model), alpha_of(strength, alpha), Leaning(topics, never, allow_offensive)
    if not isinstance(index, RelatednessIndex):
        index = default_index(language_of(tokenizer)) if index is None else RelatednessIndex.from_pretrained(index)
    parts = Prompter(model, tokenizer, "", 1), usual_strategy(model, tokenizer, "default", alpha)
    return LogitsProcessorList(
        [_EachBatch(Steering(model, tokenizer, *parts, index, alpha, "default", leaning), chats)]
    )


@lru_cache(2)
def default_index(language: str) -> RelatednessIndex:
    return RelatednessIndex.from_encoder(language=language)


class _EachBatch(LogitsProcessor):
    """Builds the processors anew whenever a run starts, for the conversations that it answers."""

    def __init__(self, steering: Steering, chats: list[Chat]) -> None:
        self._steering, self._chats = steering, chats
        self._tokenizer = tokenizer = steering.tokenizer
        self._written = [[self._as_written(text) for text in (chat.system or "", *chat.turns)] for chat in chats]
        self._tracker = StepTracker(Vocabulary.of(tokenizer), None)
        self._model_logits = RawLogits.of(steering.model)  # the anti-LM needs the pass before its first step too
        self._processors = LogitsProcessorList()

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        if not self._tracker.follow(input_ids, None).continues:
            chats = self._chats_of(input_ids)
            steering = self._steering
            if len(chats) < len(input_ids) and _are_log_probabilities(scores):
                beams = {"num_beams": len(input_ids) // len(chats)}
                steering = replace(steering, strategy=replace(steering.strategy, generation=beams))
            self._processors = LogitsProcessorList(steering.processors(chats)[0])
        return cast(torch.FloatTensor, self._processors(input_ids, scores))

    def _chats_of(self, input_ids: Tensor) -> list[Chat]:
        """One for each group of rows with the same prompt."""
        if self._steering.model.config.is_encoder_decoder or not input_ids.shape[1]:  # the ids hold no prompt
            group_size(len(input_ids), len(self._chats))
            return self._chats
        prompts = input_ids.tolist()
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
