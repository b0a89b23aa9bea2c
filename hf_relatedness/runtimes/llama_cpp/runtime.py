"""Jobs on llama.cpp. Each step is one batch of all running replies, and of the anti-LM's second sequences."""

import math
import random
import weakref
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import llama_cpp as llama

from hf_relatedness.base.defaults import DEFAULT_CONTEXT_SIZE
from hf_relatedness.base.errors import EngineError, InputError
from hf_relatedness.decoding.draft import Draft
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.steering import Steering, steer
from hf_relatedness.hub.gguf_files import locate_gguf, names_gguf
from hf_relatedness.models.gguf.conversion import cached_gguf, require_quantisation
from hf_relatedness.runtimes.base import Job, Runtime
from hf_relatedness.runtimes.llama_cpp.context import MOST_SLOTS, Context, Feed, Model, Slot
from hf_relatedness.runtimes.llama_cpp.tokenizer import GgufTokenizer
from hf_relatedness.tokens.prefixes import common_length

_CHUNK = 256  # tokens of a prompt in a step, so that a long one neither stalls the others nor outlasts a disconnect
_SPARE_TOKENS = 256  # for the anti-LM's sequence beside a conversation that fills the window
_QUANTISATIONS = {None: "q8_0", "float32": "f32", "bfloat16": "bf16", "float16": "f16"}  # by dtype


@dataclass(eq=False)
class _Row:
    """One candidate of a job."""

    job: Job
    draft: Draft
    sampler: Any  # None under greedy search
    slot: Slot | None = None
    unconditional_slot: Slot | None = None


class LlamaCppRuntime(Runtime):
    name = "llama-cpp"

    def __init__(self, name: str, model: Model, context_size: int) -> None:
        tokenizer = GgufTokenizer(model)
        super().__init__(name, tokenizer, tokenizer.traits.within(context_size))
        file_type = tokenizer.metadata("general.file_type")
        self._context = Context(model, (self.traits.window or context_size) + _SPARE_TOKENS, file_type)
        self._waiting: deque[_Row] = deque()
        self._running: list[_Row] = []
        self._batch_size = self._room = MOST_SLOTS // 2  # rows; the room shrinks while the cache is full

    @classmethod
    def load(cls, name: str, style_strength: float, context_size: int | None, **where: Any) -> Self:
        """A model that is not GGUF is converted once."""
        dtype = where.get("dtype") and str(where["dtype"]).removeprefix("torch.")
        source, _, tag = name.partition(":") if names_gguf(name) else (name, "", _QUANTISATIONS.get(dtype, "f16"))
        if not (names_gguf(name) and (path := locate_gguf(name))):
            require_quantisation(tag.lower())
            path = cached_gguf(source, tag.lower(), style_strength, where["trust_remote_code"])
        elif style_strength != 1:
            raise InputError("a GGUF file has one strength of its style; give --style-strength to `export gguf`")
        return cls(name, Model(path, str(where.get("device")) == "cpu"), context_size or DEFAULT_CONTEXT_SIZE)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._running)

    def submit(self, jobs: Sequence[Job], seed: int | None, batch_size: int, cache_key: Hashable) -> None:
        seeds, self._batch_size = random.Random(seed), batch_size
        for job in jobs:
            steering = Steering(job.plan, self.tokenizer)
            for _ in range(job.strategy.samples):
                row = _Row(job, steering.start(job.prompt), _sampler(job, seeds) if job.strategy.is_sampled else None)
                if row.sampler:
                    weakref.finalize(row, llama.llama_sampler_free, row.sampler)
                self._waiting.append(row)

    def _step(self) -> None:
        try:
            self._admit()
            self._advance()
        except BaseException as error:  # also Ctrl-C, after which a chat goes on
            for row in list(self._running):
                row.job.fail(error if isinstance(error, Exception) else EngineError("the reply was interrupted"))
                self._retire(row, forget=True)
            if not isinstance(error, Exception):
                raise

    def _admit(self) -> None:
        """One prompt at a time, so that each can share what those before it have read."""
        for row in [row for row in self._running if row.job.is_unwanted]:
            self._retire(row)
            row.job.finish(list(row.draft.written))
        while self._waiting and self._waiting[0].job.is_unwanted:
            (row := self._waiting.popleft()).job.finish(list(row.draft.written))
        while self._waiting and len(self._running) < min(self._room, self._batch_size):
            if any(len(row.slot.held) + 1 < len(row.job.prompt) for row in self._running if row.slot):
                break
            self._running.append(row := self._waiting.popleft())
            row.slot = self._context.acquire([*row.job.prompt, *row.draft.written])

    def _advance(self) -> None:
        feeds = {row: self._feeds(row) for row in self._running}
        if not feeds:
            return
        if (logits := self._context.decode([feed for own in feeds.values() for feed in own])) is None:
            self._make_room()
            return
        rows, found = [row for row, own in feeds.items() if own[0].wants_logits], iter(logits)
        scores = [Scores(next(found), unconditional=next(found) if len(feeds[row]) > 1 else None) for row in rows]
        for row, own in zip(rows, scores, strict=True):
            if len(row.draft.written) < row.job.strategy.min_new_tokens:
                own.values[list(row.job.stops)] = -math.inf
            if math.isnan(own.peak):
                raise EngineError("the model's scores are not numbers; its file is damaged")
        steer([row.draft for row in rows], scores)
        for row, own in zip(rows, scores, strict=True):
            row.draft = row.draft.then(self._context.sample(row.sampler, row.slot) if row.sampler else own.top)
            if row.job.advance(list(row.draft.written)):
                self._retire(row)

    def _feeds(self, row: _Row) -> list[Feed]:
        """Its own, and the anti-LM's if that is wanted. The latter starts once it can share their system prompt."""
        draft, context = row.draft, self._context
        tokens, unconditional = [*row.job.prompt, *draft.written], [*draft.plan.unconditional_prompt, *draft.tokens]
        slot = row.slot
        assert slot is not None
        if row.unconditional_slot and not (draft.needs_unconditional and draft.tokens):  # a closing tag starts anew
            context.release(row.unconditional_slot)
            row.unconditional_slot = None
        starts = draft.needs_unconditional and not row.unconditional_slot
        shared = common_length(tokens[:-1], unconditional) if starts else 0
        if len(tokens) - len(slot.held) > _CHUNK or len(slot.held) < shared:
            return [Feed(slot, tokens[len(slot.held) : -1][:_CHUNK], False)]
        feeds = [Feed(slot, tokens[len(slot.held) :], True)]
        if draft.needs_unconditional:
            second = row.unconditional_slot = row.unconditional_slot or context.acquire(unconditional)
            feeds.append(Feed(second, unconditional[len(second.held) :], True))
        return feeds

    def _make_room(self) -> None:
        """The newest row goes back to wait, and is read again when another has ended."""
        self._retire(row := self._running[-1], forget=True)
        if self._running:
            self._room = len(self._running)
            self._waiting.appendleft(row)
        else:
            row.job.fail(InputError("the prompt and the anti-LM's do not fit together; raise --context-size"))

    def _retire(self, row: _Row, forget: bool = False) -> None:
        self._running.remove(row)
        for slot in filter(None, (row.slot, row.unconditional_slot)):
            self._context.release(slot, forget)
        row.slot = row.unconditional_slot = None
        self._room = MOST_SLOTS // 2


def _sampler(job: Job, seeds: random.Random) -> Any:
    """llama.cpp's own, in the order of transformers."""
    settings, chain = (
        job.strategy.arguments(),
        llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params()),
    )
    llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_temp(settings["temperature"]))
    llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_top_k(settings["top_k"]))
    llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_top_p(settings["top_p"], 1))
    llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_dist(seeds.getrandbits(31)))
    return chain
