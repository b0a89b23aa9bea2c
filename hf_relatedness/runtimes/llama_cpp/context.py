"""A llama.cpp model and its key-value cache, shared by sequences that reuse what any other has read."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp as llama
import numpy as np
import torch

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import EngineError, InputError
from hf_relatedness.decoding.scores import Floats
from hf_relatedness.tokens.prefixes import common_length

MOST_SLOTS = 64

_FEWEST_SLOTS = 24  # idle ones keep their conversations, which take one a branch; each costs a step a little attention
_PROMPT_END = 5  # tokens by which a template may write a past turn differently from the present one
# By the type of the weights. Beside those of under eight bits the cache has eight, if the size of a head allows it.
_CACHE_TYPES = {str(llama.LLAMA_FTYPE_ALL_F32): [llama.GGML_TYPE_F32]} | {
    str(getattr(llama, f"LLAMA_FTYPE_MOSTLY_{name}")): [llama.GGML_TYPE_F16] for name in ("F16", "BF16", "Q8_0")
}
_SMALL_CACHE = [llama.GGML_TYPE_Q8_0, llama.GGML_TYPE_F16]


class Model:
    def __init__(self, path: Path, on_cpu: bool) -> None:
        terminal.quiet_llama_cpp()
        llama.llama_backend_init()
        options = llama.llama_model_default_params()
        options.n_gpu_layers = 0 if on_cpu else options.n_gpu_layers
        options.load_mode = llama.LLAMA_LOAD_MODE_NONE  # it repacks most weights, so a mapped file would count twice
        self.model = llama.llama_model_load_from_file(bytes(path), options)
        if not self.model:
            raise InputError(
                f"cannot load {path}: it is no GGUF file, is cut short or damaged, or needs a newer llama.cpp"
            )
        weakref.finalize(self, llama.llama_model_free, self.model).atexit = False
        if llama.llama_model_has_encoder(self.model) or not llama.llama_model_has_decoder(self.model):
            raise InputError(f"cannot load {path}: only a decoder-only model can reply on llama-cpp")


@dataclass(eq=False)
class Slot:
    """One of llama.cpp's sequences."""

    number: int
    held: list[int] = field(default_factory=list)  # the tokens whose keys and values it has
    prompt_length: int = 0


class Feed(NamedTuple):
    slot: Slot
    tokens: Sequence[int]  # those that follow what it holds
    wants_logits: bool


class Context:
    def __init__(self, model: Model, size: int, file_type: str | None) -> None:
        options = llama.llama_context_default_params()
        options.n_ctx = options.n_batch = self.size = size
        options.n_seq_max, options.kv_unified = MOST_SLOTS, True
        options.n_threads = options.n_threads_batch = torch.get_num_threads()  # llama-cpp-python's own is half of them
        for kind in _CACHE_TYPES.get(str(file_type), _SMALL_CACHE):
            options.type_k = options.type_v = kind
            if context := llama.llama_init_from_model(model.model, options):
                self._context = context
                break
        else:
            raise InputError(f"llama.cpp cannot make a context of {size:,} tokens; try a smaller --context-size")
        self._batch = llama.llama_batch_init(size, 0, 1)
        weakref.finalize(self, _free, self._context, self._batch, model).atexit = False
        self._memory = llama.llama_get_memory(self._context)
        self._width = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model.model))
        # A recurrent state cannot go back to an earlier token.
        self.can_share = not (llama.llama_model_is_recurrent(model.model) or llama.llama_model_is_hybrid(model.model))
        self._outputs: dict[Slot, int] = {}  # places in the last batch
        self._slots: list[Slot] = []
        self._idle: list[Slot] = []  # the longest unused first

    def acquire(self, prompt: Sequence[int]) -> Slot:
        """A slot that holds as much of `prompt` as any does, short of its last token."""
        known = {slot: common_length(slot.held, prompt[:-1]) * self.can_share for slot in self._slots}
        best = max(known, key=known.__getitem__, default=None)
        own = [slot for slot in self._idle if known[slot] >= slot.prompt_length - _PROMPT_END]
        if own:  # its conversation goes on
            self._idle.remove(slot := max(own, key=known.__getitem__))
        elif self._idle and len(self._slots) >= _FEWEST_SLOTS:
            slot = self._idle.pop(0)
        else:
            self._slots.append(slot := Slot(len(self._slots)))
        self._cut(slot, known[slot] if slot is best else 0)
        if best and slot is not best and known[best]:
            llama.llama_memory_seq_cp(self._memory, best.number, slot.number, 0, known[best])
            slot.held = best.held[: known[best]]
        slot.prompt_length = len(prompt)
        return slot

    def release(self, slot: Slot, forget: bool = False) -> None:
        self._idle.append(slot)
        self._cut(slot, 0 if forget else len(slot.held))

    def decode(self, feeds: Sequence[Feed]) -> list[Floats] | None:
        """The logits after each feed that wants them, good until the next call. None if the cache has no room."""
        if sum(len(feed.tokens) for feed in feeds) > self.size:
            return None
        batch, count, self._outputs = self._batch, 0, {}
        for slot, tokens, wants_logits in feeds:
            for position, token in enumerate(tokens, len(slot.held)):
                batch.token[count], batch.pos[count], batch.logits[count] = token, position, False
                batch.n_seq_id[count], batch.seq_id[count][0] = 1, slot.number
                count += 1
            batch.logits[count - 1] = wants_logits
            if wants_logits:
                self._outputs[slot] = count - 1
        batch.n_tokens = count
        while (status := llama.llama_decode(self._context, batch)) == 1:  # no room, and nothing has changed
            if not (oldest := next((slot for slot in self._idle if slot.held), None)):
                return None
            self._cut(oldest, 0)
        if status:
            raise EngineError(f"llama.cpp failed with status {status}; is there memory enough?")
        for slot, tokens, _ in feeds:
            slot.held += tokens
        rows = (llama.llama_get_logits_ith(self._context, place) for place in self._outputs.values())
        return [np.ctypeslib.as_array(row, (self._width,)) for row in rows]

    def sample(self, sampler: Any, slot: Any) -> int:
        """From the slot's logits, as they have been changed."""
        return int(llama.llama_sampler_sample(sampler, self._context, self._outputs[slot]))

    def _cut(self, slot: Slot, length: int) -> None:
        llama.llama_memory_seq_rm(self._memory, slot.number, length, -1)
        del slot.held[length:]


def _free(context: Any, batch: Any, _model: Model) -> None:
    """The model is an argument, so that it outlives its context."""
    llama.llama_batch_free(batch)
    llama.llama_free(context)
