"""A model, its chat template, an index and a strategy, joined: utterances in, replies out."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Any, Self

import torch
from transformers import LogitsProcessorList

from hf_relatedness.batch_size import usual_batch_size
from hf_relatedness.chats import Chat, History, from_messages, one_for_each_prompt
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy
from hf_relatedness.defaults import DEFAULT_MODEL
from hf_relatedness.errors import InputError, require_at_least, require_one_of, require_texts
from hf_relatedness.forms import Form
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.explanation import Explanation
from hf_relatedness.index.subject import Leaning, Subjects
from hf_relatedness.intent.wishes import wishes_of
from hf_relatedness.mmi_bidi import MMIBidi
from hf_relatedness.names import Name
from hf_relatedness.prompts import Prompter
from hf_relatedness.recent import last_saved, recent
from hf_relatedness.reply_writer import Memory, ReplyWriter
from hf_relatedness.request import Reply, Request
from hf_relatedness.saved_style import FILE_NAME, load_styled, put_on
from hf_relatedness.settings import Settings
from hf_relatedness.steering import Steering, language_of, usual_strategy
from hf_relatedness.strength import Strength, alpha_of

_STYLES_KEPT = 8
_MEMORIES_KEPT = 4


class Responder:
    """Replies to utterances, steered by `index`; with `index=None`, by the model alone.

    It can be shared between threads, which take turns at the model.

    Args:
        strength: "off", "light", "normal" or "strong".
        strategy: the name of a preset, such as "top-p" or "beam-rerank", or a `Strategy` of your own. By default
            greedy search, with a light MMI-antiLM for a chat model or T5.
        alpha, form, topics, never, allow_offensive: as for `EntityEnhancer`. `alpha` is `strength` as a number, and
            the form holds for every processor.
        system: the system prompt. None is the default one, and "" is none.
        batch_size: utterances generated together; by default 32, and more for a model small enough.
        backward: for MMI-bidi, a model trained on reversed pairs, and its tokenizer. By default the model itself.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        index: RelatednessIndex | None,
        *,
        strength: Strength | None = None,
        strategy: str | Strategy | None = None,
        alpha: float | None = None,
        form: Form = "default",
        topics: Sequence[str] = (),
        never: Sequence[str] = (),
        allow_offensive: bool = False,
        system: str | None = None,
        max_new_tokens: int = 64,
        batch_size: int | None = None,
        backward: tuple[Any, Any] | None = None,
    ) -> None:
        _check_settings(strength, strategy, alpha, form, max_new_tokens, batch_size)
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.index = index
        self.alpha = alpha_of(strength, alpha, form)
        self.form = form
        self.leaning = Leaning(topics, never, allow_offensive)
        chosen = usual_strategy(model, tokenizer, form, self.alpha) if strategy is None else strategy
        self.strategy = chosen if isinstance(chosen, Strategy) else STRATEGIES[chosen]
        self._given: dict[str, Any] = asdict(self.leaning) | {
            "index": index,
            "strength": strength,
            "strategy": strategy,
            "alpha": alpha,
            "form": form,
            "system": system,
            "max_new_tokens": max_new_tokens,
            "batch_size": batch_size,
            "backward": backward,
        }
        self.batch_size = batch_size or usual_batch_size(model, self.strategy.rows)
        self._prompter = Prompter(model, tokenizer, system, max_new_tokens)
        reverse, its_prompter = model, self._prompter
        if backward is not None:
            reverse, its_prompter = backward[0].eval(), Prompter(*backward, system, max_new_tokens)
        parts = model, tokenizer, self._prompter, self.strategy
        self._steering = Steering(*parts, index and index.in_form(form), self.alpha, form, self.leaning)
        bidi = MMIBidi(model, reverse, its_prompter, self.strategy.backward_weight)
        self._writer = ReplyWriter(*parts, self._steering, bidi, self.batch_size)
        self._memories: dict[Hashable, Memory] = {}
        self._turn = threading.RLock()
        self._styled: dict[tuple[str, float, int], Self] = {}

    @classmethod
    def from_pretrained(
        cls,
        model: Name | None = None,
        index: RelatednessIndex | Name | None = None,
        *,
        settings: Name | None = None,
        backward_model: Name | None = None,
        plain: bool = False,
        style_strength: float = 1.0,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        trust_remote_code: bool = False,
        **options: Any,
    ) -> Self:
        """Load a model and an index, or the default ones. `plain=True` is the model alone.

        `settings` is what `hf-relatedness tune` saved; anything given beside it takes precedence. If `model` is a
        style, `style_strength` is as for `in_style`. The model goes to the accelerator if there is one, in bfloat16
        on a GPU that has it and otherwise in float32. `options` are the constructor's.
        """
        options |= {"model": model, "index": index, "backward_model": backward_model}
        options = {name: value for name, value in options.items() if value is not None}
        if settings is not None:
            options = Settings.from_pretrained(settings).under(options)
        model, index, backward_model = (options.pop(name, None) for name in ("model", "index", "backward_model"))
        _check_settings(**{name: options[name] for name in options.keys() & signature(_check_settings).parameters})
        if not (plain or index is None or isinstance(index, RelatednessIndex)):
            index = RelatednessIndex.from_pretrained(index)
        where: dict[str, Any] = {"device": device, "dtype": dtype, "trust_remote_code": trust_remote_code}
        loaded = load_styled(DEFAULT_MODEL if model is None else os.fspath(model), style_strength, **where)
        if plain:
            return cls(*loaded, None, **options)
        if backward_model is not None:
            options["backward"] = load_styled(os.fspath(backward_model), **where)
        if not isinstance(index, RelatednessIndex):
            index = RelatednessIndex.from_encoder(language=language_of(loaded[1]), device=device)
        return cls(*loaded, index, **options)

    def changed(self, **changes: Any) -> Self:
        """Another responder on the same loaded model, with these of the constructor's arguments changed."""
        dial: dict[str, Any] = {"strength": None, "alpha": None} if changes.keys() & {"strength", "alpha"} else {}
        other = type(self)(self.model, self.tokenizer, **self._given | dial | changes)
        other._turn, other._memories = self._turn, self._memories
        return other

    def in_style(self, style: Name, strength: float = 1.0) -> Self:
        """Another responder, in a style that was trained on this one's model, and with its settings.

        `strength` runs from 0, the model as it is, through 1, the style as trained, to 2. A LoRA style shares the
        loaded weights. The last few are kept, so a style can be chosen at each call.
        """
        key = os.fspath(style), strength, last_saved(Path(style) / FILE_NAME)

        def styled() -> Any:
            other = type(self)(*put_on(self.model, self.tokenizer, style, strength), **self._given)
            other._turn = self._turn
            return other

        with self._turn:
            return recent(self._styled, key, styled, _STYLES_KEPT)

    def reply(self, utterances: Sequence[History], *, seed: int | None = None) -> list[str]:
        """One reply for each utterance, or list of role/content messages, in order. A seed repeats samples."""
        return [own[0] for own in self.candidates(utterances, seed=seed)]

    def candidates(self, utterances: Sequence[History], *, seed: int | None = None) -> list[list[str]]:
        """For each utterance, every distinct reply that the strategy chose among, best first."""
        if isinstance(utterances, str):
            require_texts("utterances", utterances)
        chats = one_for_each_prompt(utterances) if len(utterances) else []
        requests = [Request(chat) for chat in chats]
        return [[reply.text for reply in own] for own in self._write(requests, seed, None)]

    def reply_to_turns(
        self, turns: History, *, on_text: Callable[[str], object] | None = None, seed: int | None = None
    ) -> str:
        """The reply to role/content messages, or to texts that alternate, and begin and end with the user's.

        The user's latest message steers most, and earlier ones fade. `on_text` gets the reply piece by piece as it
        is written, or whole if it is one of several candidates.
        """
        return self.answer([Request(turns, on_text=on_text)], seed=seed)[0].text

    def answer(
        self, requests: Sequence[Request], *, seed: int | None = None, remember_as: Hashable = None
    ) -> list[Reply]:
        """The replies to several conversations, which are written together.

        Calls with the same `remember_as` read only what is new in a prompt. The last few are remembered, so give
        another after a change to the model's weights.
        """
        return [own[0] for own in self._write(requests, seed, remember_as)]

    def processors(self, utterances: History | Sequence[History | Chat]) -> LogitsProcessorList:
        """All of its steering, for your own `generate()` call with one prompt for each of `utterances`."""
        if self.strategy.groups > 1:
            raise InputError("a strategy with groups needs the responder's own search; use `reply`")
        return LogitsProcessorList(self._steering.processors(one_for_each_prompt(utterances))[0])

    def explain(self, utterance: History, reply: str) -> list[Explanation]:
        """The words of `reply` that steering favoured, and why. `utterance` may be the conversation so far, as
        role/content messages or as all of the user's.
        """
        chat, index = from_messages(utterance).under(self._prompter.system), self._steering.index
        if index is None or self.alpha == 0:
            return []
        (wishes,) = wishes_of([chat], self.tokenizer, index.language, self.form)
        is_declined = (
            self.form == "default"
            and wishes.may_be_declined
            and self._writer.is_refusal(self._prompter.encode_reply(reply))
        )
        if not wishes.is_chat or is_declined:
            return []
        return Subjects(index, self.form, self.leaning).explain(chat.messages, reply, wishes.negated)

    def _write(self, requests: Sequence[Request], seed: int | None, remember_as: Hashable) -> list[list[Reply]]:
        with self._turn, _seeded(seed):
            memory = Memory() if remember_as is None else recent(self._memories, remember_as, Memory, _MEMORIES_KEPT)
            return self._writer.write(requests, memory)


def _check_settings(
    strength: Strength | None = None,
    strategy: str | Strategy | None = None,
    alpha: float | None = None,
    form: Form = "default",
    max_new_tokens: int = 1,
    batch_size: int | None = None,
) -> None:
    alpha_of(strength, alpha, form)
    if not isinstance(strategy, Strategy | None):
        require_one_of("strategy", strategy, STRATEGIES)
    require_at_least("max_new_tokens", max_new_tokens, 1)
    require_at_least("batch_size", 1 if batch_size is None else batch_size, 1)


@contextmanager
def _seeded(seed: int | None) -> Iterator[None]:
    """Seed torch for the block, and give the caller's random state back afterwards."""
    if seed is None:
        yield
        return
    with torch.random.fork_rng():
        torch.manual_seed(seed % 2**64)
        yield
