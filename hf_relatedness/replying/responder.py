"""A model, its chat template, an index and a strategy, joined: utterances in, replies out."""

import os
import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Any, Self

import torch
from transformers import LogitsProcessorList

from hf_relatedness.base.defaults import RuntimeName
from hf_relatedness.base.errors import InputError, require_at_least, require_one_of, require_texts
from hf_relatedness.base.forms import Form
from hf_relatedness.base.names import Name
from hf_relatedness.base.recent import last_saved, recent
from hf_relatedness.decoding.planner import Planner
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy
from hf_relatedness.decoding.strength import Strength, alpha_of
from hf_relatedness.decoding.usual_strategy import usual_preset, usual_strategy
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.explanation import Explanation, Fact
from hf_relatedness.index.loading import Indexes, load_index, opened
from hf_relatedness.index.subjects import Preferences, Subjects
from hf_relatedness.models.saved_style import FILE_NAME, load_styled, put_on
from hf_relatedness.rater.model import LANGUAGE as RATED_LANGUAGE
from hf_relatedness.rater.model import Rater
from hf_relatedness.replying.default_model import default_model
from hf_relatedness.replying.mmi_bidi import MMIBidi
from hf_relatedness.replying.reply_writer import ReplyWriter
from hf_relatedness.replying.request import Reply, Request
from hf_relatedness.replying.settings import Settings
from hf_relatedness.runtimes.base import Job, Runtime
from hf_relatedness.runtimes.loading import load_runtime, runtime_for
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor
from hf_relatedness.runtimes.transformers.runtime import TransformersRuntime
from hf_relatedness.text.chats import Chat, History, from_messages, one_for_each_prompt
from hf_relatedness.tokens.prompts import ModelTraits, Prompter, language_of
from hf_relatedness.tokens.spelling import spell_ahead

_STYLES_KEPT = 8
_BATCHES_AT_A_TIME = 16  # enough to sort by length, and memory does not grow with the number of plans


class Responder:
    """Replies to utterances, steered by `index`; with `index=None`, by the model alone.

    It can be shared between threads. They take turns on transformers, and share a batch on the other runtimes.

    Args:
        strength: "off", "light", "normal" or "strong".
        strategy: the name of a preset, such as "top-p" or "beam-rerank", or a `Strategy` of your own. By default a
            chat model's sentences are chosen among a few; T5 gets a light MMI-antiLM, and others greedy search.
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
        self.runtime = runtime = model if isinstance(model, Runtime) else TransformersRuntime(model, tokenizer)
        self.model = runtime.model if isinstance(runtime, TransformersRuntime) else runtime
        self.tokenizer, self.index, self.form = tokenizer, index, form
        self.alpha = alpha_of(strength, alpha, form)
        self.preferences = Preferences(topics, never, allow_offensive)
        can_choose = (index.language if index else language_of(tokenizer)) == RATED_LANGUAGE
        can_choose &= not runtime.traits.is_encoder_decoder  # a reply so far cannot go into its prompt
        # The name of the strategy that it has if none is given.
        self.usual_preset = usual_preset(
            runtime.traits, tokenizer, form, self.alpha, runtime.has_unconditional_pass, can_choose
        )
        usual = usual_strategy(self.usual_preset, self.alpha)
        self.strategy = STRATEGIES[strategy] if isinstance(strategy, str) else strategy or usual
        runtime.require(self.strategy)
        if self.strategy.chooses_sentences and not can_choose:
            raise InputError(
                "sentences are chosen only in English, and for a decoder-only model; choose another --strategy"
            )
        self._given: dict[str, Any] = asdict(self.preferences) | {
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
        self.batch_size = batch_size or runtime.batch_size(self.strategy)
        self._prompter = Prompter(runtime.traits, tokenizer, system, max_new_tokens)
        reverse, its_prompter = self.model, self._prompter
        if backward is not None:
            reverse = backward[0].eval()
            its_prompter = Prompter(ModelTraits.of(reverse), backward[1], system, max_new_tokens)
        steering = index and index.in_form(form), self.alpha, form, self.preferences
        self._planner = Planner(self._prompter, self.strategy, *steering)
        self._writer = ReplyWriter(
            self._planner, MMIBidi(self.model, reverse, its_prompter, self.strategy.backward_weight)
        )
        self._styled: dict[tuple[str, float, int], Self] = {}

    @classmethod
    def from_pretrained(
        cls,
        model: Name | None = None,
        index: Indexes = None,
        *,
        settings: Name | None = None,
        backward_model: Name | None = None,
        plain: bool = False,
        style_strength: float = 1.0,
        runtime: RuntimeName | None = None,
        context_size: int | None = None,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        trust_remote_code: bool = False,
        **options: Any,
    ) -> Self:
        """Load a model and an index or several, or the default ones. `plain=True` is the model alone.

        `settings` is what `hf-relatedness tune` saved; anything given beside it takes precedence. If `model` is a
        style, `style_strength` is as for `in_style`. The model goes to the accelerator if there is one, in bfloat16
        on a GPU that has it and otherwise in float32. A GGUF model runs on llama.cpp, and any other on transformers
        unless `runtime` is given. `options` are the constructor's.
        """
        options |= {"model": model, "index": index, "backward_model": backward_model}
        options = {name: value for name, value in options.items() if value is not None}
        if settings is not None:
            options = Settings.from_pretrained(settings).under(options)
        model, index, backward_model = (options.pop(name, None) for name in ("model", "index", "backward_model"))
        _check_settings(**{name: options[name] for name in options.keys() & signature(_check_settings).parameters})
        strategy = STRATEGIES[given] if isinstance(given := options.get("strategy"), str) else given
        needs_transformers = bool(dtype or backward_model or (strategy and Runtime.lacking(strategy)))
        name = default_model(runtime, device, needs_transformers) if model is None else os.fspath(model)
        engine, indexes = runtime_for(name, runtime), None if plain else opened(index)
        where: dict[str, Any] = {"device": device, "dtype": dtype, "trust_remote_code": trust_remote_code}
        loaded = load_runtime(engine, name, style_strength, context_size, **where)
        if plain:
            return cls(loaded, loaded.tokenizer, None, **options)
        if backward_model is not None:
            options["backward"] = load_styled(os.fspath(backward_model), **where)
        device = device if engine == "transformers" else "cpu"  # another engine may have filled the accelerator
        kind = language_of(loaded.tokenizer), bool(loaded.tokenizer.chat_template)
        index = load_index(indexes, *kind, lambda own: RelatednessIndex.from_encoder(language=own, device=device))
        return cls(loaded, loaded.tokenizer, index, **options)

    def warm_up(self) -> None:
        """Do now what the first requests would wait for: build the tokenizer's tables, and spell the index's words."""
        self.changed(max_new_tokens=1).reply(["My dog is ill."])
        if self.strategy.chooses_sentences and self.index:
            Rater.loaded()
        if self.index:
            spell_ahead(self.index.words, self.tokenizer, self.index.language)

    def changed(self, **changes: Any) -> Self:
        """Another responder on the same loaded model, with these of the constructor's arguments changed."""
        dial: dict[str, Any] = {"strength": None, "alpha": None} if changes.keys() & {"strength", "alpha"} else {}
        return type(self)(self.runtime, self.tokenizer, **self._given | dial | changes)

    def in_style(self, style: Name, strength: float = 1.0) -> Self:
        """Another responder, in a style that was trained on this one's model, and with its settings.

        `strength` runs from 0, the model as it is, through 1, the style as trained, to 2. A LoRA style shares the
        loaded weights. The last few are kept, so a style can be chosen at each call.
        """
        self._require_transformers("a second style on one loaded model", "give the style as the model instead")
        key = os.fspath(style), strength, last_saved(Path(style) / FILE_NAME)

        def styled() -> Any:
            runtime = TransformersRuntime(*put_on(self.model, self.tokenizer, style, strength))
            runtime.submitting, runtime.traits = (
                self.runtime.submitting,
                runtime.traits.within(self.runtime.traits.window),
            )
            return type(self)(runtime, runtime.tokenizer, **self._given)

        with self.runtime.submitting:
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

    def submit(
        self, requests: Sequence[Request], *, seed: int | None = None, remember_as: Hashable = None
    ) -> list[Job]:
        """`answer`, for a server's loop: it does not wait for an engine that `runtime.step()` takes further."""
        seeds, later = random.Random(seed), list[Job]()

        def submit(parts: list[Job]) -> None:
            with self.runtime.submitting:
                self.runtime.submit(
                    parts, None if seed is None else seeds.getrandbits(31), self.batch_size, remember_as
                )

        go_on = submit if self.runtime.batches_continuously else later.extend  # the others are inside a `submit`
        with self.runtime.submitting:
            jobs = self._writer.jobs(requests)
            parts = [
                part
                for job, own in zip(jobs, requests, strict=True)
                for part in self._writer.first_parts(job, own, go_on)
            ]
            self.runtime.submit(parts, seed, self.batch_size, remember_as)
            while parts := later[:]:
                later.clear()
                submit(parts)
        return jobs

    def processors(self, utterances: History | Sequence[History | Chat]) -> LogitsProcessorList:
        """All of its steering, for your own `generate()` call with one prompt for each of `utterances`."""
        if self.strategy.groups > 1:
            raise InputError("a strategy with groups needs the responder's own search; use `reply`")
        self._require_transformers("`processors`", "see `steer_llama`")
        plans = self._planner.plans(one_for_each_prompt(utterances))
        return LogitsProcessorList([PlanProcessor(plans, self.tokenizer, self.model)])

    def explain(self, utterance: History, reply: str) -> list[Explanation]:
        """The words of `reply` that steering favoured, and why. `utterance` may be the conversation so far, as
        role/content messages or as all of the user's.
        """
        chat = from_messages(utterance)
        with self.runtime.submitting:
            (plan,), tokens = self._planner.plans([chat], with_facts=True), self._prompter.encode_reply(reply)
        if not (self.index and plan.alpha) or (plan.may_decline and self._writer.is_refusal(plan, tokens)):
            return []
        return Subjects(self.index.in_form(self.form), self.form, self.preferences).explain(
            chat.messages, reply, plan.related
        )

    def facts(self, utterance: History) -> list[Fact]:
        """The edges of the user's graph that the model is given for its reply. `utterance` is as for `explain`."""
        if not (self.index and self.index.has_facts):
            return []
        with self.runtime.submitting:
            return list(self._planner.plans([from_messages(utterance)], with_facts=True)[0].facts)

    def _write(self, requests: Sequence[Request], seed: int | None, remember_as: Hashable) -> list[list[Reply]]:
        replies, size = [], self.batch_size * _BATCHES_AT_A_TIME
        for start in range(0, len(requests), size):
            own_seed = None if seed is None else seed + start
            replies += self.runtime.results(
                self.submit(requests[start : start + size], seed=own_seed, remember_as=remember_as)
            )
        return replies

    def _require_transformers(self, what: str, advice: str) -> None:
        if not isinstance(self.runtime, TransformersRuntime):
            raise InputError(f"{what} needs the runtime transformers, not {self.runtime.name}; {advice}")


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
