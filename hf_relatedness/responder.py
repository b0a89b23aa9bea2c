"""A model, its chat template, an index and a strategy, joined: utterances in, replies out."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, replace
from inspect import signature
from pathlib import Path
from typing import Any, Self

import torch
from transformers import LogitsProcessorList

from hf_relatedness.decoding.diverse_groups import DiverseGroups
from hf_relatedness.decoding.fast_generate import fast_generate
from hf_relatedness.decoding.processor import ReplyProcessor, sure_from
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy
from hf_relatedness.decoding.streamer import ReplyStreamer
from hf_relatedness.decoding.thinking import CLOSING
from hf_relatedness.decoding.varied_opening import VariedOpening
from hf_relatedness.defaults import DEFAULT_ALPHAS, DEFAULT_MODEL, STRENGTHS, Strength
from hf_relatedness.errors import InputError, require_at_least, require_one_of, require_texts
from hf_relatedness.forms import Form, require_form
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.explanation import Explanation
from hf_relatedness.index.subject import Leaning, Messages, Subjects, as_messages
from hf_relatedness.index.vocabulary import Vocabulary
from hf_relatedness.intent import Intent, intent_of
from hf_relatedness.mmi_bidi import MMIBidi
from hf_relatedness.prompt_batch import batch_inputs
from hf_relatedness.prompts import Prompter, is_t5
from hf_relatedness.saved_style import FILE_NAME, OWN_LANGUAGE, OWN_STRATEGY, load_styled, put_on
from hf_relatedness.seq2seq.modeling_recurrent import RecurrentSeq2SeqForConditionalGeneration
from hf_relatedness.seq2seq.tokenization_recurrent import WordTokenizer
from hf_relatedness.settings import Settings
from hf_relatedness.steering import Steering, share_of_default

Name = str | os.PathLike[str]

_BATCH_SIZE = 32
_RECURRENT_BATCH_ROWS = 512  # its step is so cheap that the fixed cost of one counts
_STYLES_KEPT = 8
_BATCH_TOKENS = 16_384  # long prompts go in smaller batches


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
        batch_size: utterances generated together; by default 32, and more for the recurrent seq2seq.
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
        self.alpha = DEFAULT_ALPHAS[form] * STRENGTHS[strength or "normal"] if alpha is None else alpha
        self.form = form
        self.leaning = Leaning(topics, never, allow_offensive)
        self.strategy = (
            strategy
            if isinstance(strategy, Strategy)
            else STRATEGIES[strategy or usual_strategy(model, tokenizer, form)]
        )
        if strategy is None and self.strategy.anti_lm:
            weight = self.strategy.anti_lm_weight * share_of_default(self.alpha)
            self.strategy = replace(self.strategy, anti_lm_weight=weight)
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
        self._is_recurrent = isinstance(model, RecurrentSeq2SeqForConditionalGeneration)
        rows = _RECURRENT_BATCH_ROWS // self.strategy.rows
        self.batch_size = batch_size or (max(1, rows) if self._is_recurrent else _BATCH_SIZE)
        self._prompter = Prompter(model, tokenizer, system, max_new_tokens)
        self._limits = _limits(tokenizer, self._prompter, max_new_tokens)
        reverse, its_prompter = model, self._prompter
        if backward is not None:
            reverse, its_prompter = backward[0].eval(), Prompter(*backward, system, max_new_tokens)
        self._bidi = MMIBidi(model, reverse, its_prompter, self.strategy.backward_weight)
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
            options = Settings.load(settings).under(options)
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
            index = RelatednessIndex.from_encoder(language=_language(loaded[1]), device=device)
        return cls(*loaded, index, **options)

    def changed(self, **changes: Any) -> Self:
        """Another responder on the same loaded model, with these of the constructor's arguments changed."""
        dial: dict[str, Any] = {"strength": None, "alpha": None} if changes.keys() & {"strength", "alpha"} else {}
        other = type(self)(self.model, self.tokenizer, **self._given | dial | changes)
        other._turn = self._turn
        return other

    def in_style(self, style: Name, strength: float = 1.0) -> Self:
        """Another responder, in a style that was trained on this one's model, and with its settings.

        `strength` runs from 0, the model as it is, through 1, the style as trained, to 2. A LoRA style shares the
        loaded weights. The last few are kept, so a style can be chosen at each call.
        """
        file = Path(style) / FILE_NAME
        key = os.fspath(style), strength, file.stat().st_mtime_ns if file.is_file() else 0
        with self._turn:
            if (other := self._styled.pop(key, None)) is None:
                other = type(self)(*put_on(self.model, self.tokenizer, style, strength), **self._given)
                other._turn = self._turn
            self._styled = dict(list(self._styled.items())[1 - _STYLES_KEPT :]) | {key: other}
        return other

    def reply(self, utterances: Sequence[str], *, seed: int | None = None) -> list[str]:
        """One reply for each utterance, in order. A seed makes sampling repeatable."""
        return [own[0] for own in self.candidates(utterances, seed=seed)]

    def candidates(self, utterances: Sequence[str], *, seed: int | None = None) -> list[list[str]]:
        """For each utterance, every distinct reply that the strategy chose among, best first."""
        require_texts("utterances", utterances)
        candidates: list[list[str]] = [[] for _ in utterances]
        with self._turn, _seeded(seed), _whole_rows(self.model):
            prompts = [self._prompter.encode([utterance]) for utterance in utterances]
            waiting = sorted(range(len(prompts)), key=lambda row: -len(prompts[row]))  # little padding in a batch
            while waiting:
                size = max(1, min(self.batch_size, _BATCH_TOKENS // max(1, len(prompts[waiting[0]]))))
                rows, waiting = waiting[:size], waiting[size:]
                found = self._candidates([prompts[row] for row in rows], [[utterances[row]] for row in rows])
                for row, own in zip(rows, found, strict=True):
                    candidates[row] = own
        return candidates

    def reply_to_turns(
        self, turns: Sequence[str], *, on_text: Callable[[str], object] | None = None, seed: int | None = None
    ) -> str:
        """The reply to a conversation whose turns alternate, and begin and end with the user's.

        The user's latest message steers most, and earlier ones fade. `on_text` gets the reply piece by piece as it
        is written, or whole if it is one of several candidates.
        """
        require_texts("turns", turns)
        if len(turns) % 2 == 0:
            raise InputError("turns must begin and end with the user's")
        streams = on_text is not None and self.strategy.rows == 1
        with self._turn, _seeded(seed), _whole_rows(self.model):
            streamer = ReplyStreamer(self.tokenizer, on_text) if on_text and streams else None
            reply = self._candidates([self._prompter.encode(turns)], [list(turns[::2])], streamer)[0][0]
        if on_text and not streams:
            on_text(reply)
        return reply

    def explain(self, utterance: Messages, reply: str) -> list[Explanation]:
        """The words of `reply` that steering favoured, and why. `utterance` may be all the user's messages so far."""
        is_exact = self.form == "default" and intent_of(as_messages(utterance)[-1]) is Intent.EXACT
        if self.index is None or self.alpha == 0 or is_exact:
            return []
        return Subjects(self.index, self.form, self.leaning).explain(utterance, reply)

    @torch.inference_mode()
    def _candidates(
        self, prompts: list[list[int]], conversations: list[list[str]], streamer: ReplyStreamer | None = None
    ) -> list[list[str]]:
        groups, each = self.strategy.groups, self.strategy.rows
        processors, may_rerank = self._processors([messages for messages in conversations for _ in range(groups)])
        rows = self._generate([prompt for prompt in prompts for _ in range(groups)], processors, streamer)
        found: dict[tuple[int, str], list[int]] = {}  # by utterance and text
        for row, ids in enumerate(rows):
            text: str = self.tokenizer.decode(ids, skip_special_tokens=True)
            found.setdefault((row // each, text.rpartition(CLOSING)[2].strip()), ids)

        ranked = [key for key in found if self.strategy.rerank and may_rerank[key[0] * groups]]
        merits: dict[tuple[int, str], float] = {}
        if ranked and self.index is not None:
            asked, texts = [conversations[owner][-1] for owner, _ in ranked], [text for _, text in ranked]
            if self.strategy.rerank == "pmi":
                scores = self.index.score_replies(asked, texts)
            else:
                scores = self._bidi.scores(asked, [prompts[o] for o, _ in ranked], texts, [found[k] for k in ranked])
            merits = dict(zip(ranked, scores.tolist(), strict=True))
        candidates: list[list[str]] = [[] for _ in prompts]
        for owner, text in sorted(found, key=lambda key: -merits.get(key, 0)):  # ties keep the search's order
            candidates[owner].append(text)
        return candidates

    def _generate(
        self, prompts: list[list[int]], processors: LogitsProcessorList, streamer: ReplyStreamer | None
    ) -> list[list[int]]:
        """The new tokens of each sequence, up to and with the one that ends it."""
        arguments = self._limits | self.strategy.arguments()
        arguments |= batch_inputs(self.model, prompts, arguments["pad_token_id"], arguments["num_return_sequences"])
        if self._is_recurrent and not (streamer or self.strategy.is_sampled):
            arguments["custom_generate"] = fast_generate
        output = self.model.generate(logits_processor=processors, streamer=streamer, **arguments)
        ends = set(self._limits["eos_token_id"] or ())
        new = output[:, 1 if self.model.config.is_encoder_decoder else arguments["input_ids"].shape[1] :].tolist()
        return [row[: next((place + 1 for place, token in enumerate(row) if token in ends), None)] for row in new]

    def _processors(self, conversations: list[list[str]]) -> tuple[LogitsProcessorList, list[bool]]:
        """For the rows of a batch; and which of them may be reranked."""
        strategy, ends = self.strategy, self._limits["eos_token_id"] or ()
        processors: list[ReplyProcessor] = []
        may_rerank = [False] * len(conversations)
        if self.index is not None:
            parts = self.model, self.tokenizer, self._prompter, ends, self.index
            steering = Steering(*parts, strategy, self.alpha, self.form, self.leaning)
            processors, may_rerank = steering.processors(conversations)
        if strategy.varied_words:
            varied = VariedOpening(self.tokenizer, list(map("\n".join, conversations)), strategy.varied_words)
            varied.sure_from = sure_from([intent_of(messages[-1]) for messages in conversations])
            processors.append(varied)
        if strategy.groups > 1:
            groups = DiverseGroups(self.tokenizer, strategy.groups, strategy.beams, strategy.diversity_penalty, ends)
            processors.append(groups)
        return LogitsProcessorList(processors), may_rerank


def usual_strategy(model: Any, tokenizer: Any, form: Form) -> str:
    """Instruction tuning is what gives a model its stock openings; others lose more by the anti-LM than they gain."""
    if form == "default" and (own := tokenizer.init_kwargs.get(OWN_STRATEGY)):
        require_one_of("the strategy that the model names", own, STRATEGIES)
        return str(own)
    return "light-antilm" if form == "default" and (tokenizer.chat_template or is_t5(model)) else "greedy"


def _language(tokenizer: Any) -> str:
    """Only our own tokenizer, or a style's, says what language its model speaks."""
    return tokenizer.language if isinstance(tokenizer, WordTokenizer) else tokenizer.init_kwargs.get(OWN_LANGUAGE, "en")


def _check_settings(
    strength: Strength | None = None,
    strategy: str | Strategy | None = None,
    alpha: float | None = None,
    form: Form = "default",
    max_new_tokens: int = 1,
    batch_size: int | None = None,
) -> None:
    if strength is not None:
        require_one_of("strength", strength, STRENGTHS)
        if alpha is not None:
            raise InputError("strength and alpha are one dial; give one or the other")
    if not isinstance(strategy, Strategy | None):
        require_one_of("strategy", strategy, STRATEGIES)
    require_form(form)
    require_at_least("alpha", alpha or 0, 0)
    require_at_least("max_new_tokens", max_new_tokens, 1)
    require_at_least("batch_size", 1 if batch_size is None else batch_size, 1)


def _limits(tokenizer: Any, prompter: Prompter, max_new_tokens: int) -> dict[str, Any]:
    """The arguments of `generate()` that say where a reply ends."""
    ends = set(prompter.endings)
    pad = next((token for token in (tokenizer.pad_token_id, *ends) if token is not None), 0)
    if prompter.ends_at_line_break:
        ends |= {token for token, text in enumerate(Vocabulary.of(tokenizer).texts) if text.endswith("\n")}
    return {
        "eos_token_id": sorted(ends) or None,
        "pad_token_id": pad,
        "min_new_tokens": 1,
        "max_new_tokens": max_new_tokens,
    }


def _whole_rows(model: Any) -> AbstractContextManager[object]:
    """Given a slice of the states, torch copies a frozen output layer for each row: gigabytes, under peft."""
    head = model.get_output_embeddings()
    return head.register_forward_pre_hook(lambda _, given: given[0].contiguous()) if head else nullcontext()


@contextmanager
def _seeded(seed: int | None) -> Iterator[None]:
    """Seed torch for the block, and give the caller's random state back afterwards."""
    if seed is None:
        yield
        return
    with torch.random.fork_rng():
        torch.manual_seed(seed % 2**64)
        yield
