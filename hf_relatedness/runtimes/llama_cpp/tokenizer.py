"""A GGUF model's own vocabulary and chat template, behind the part of a tokenizer's interface that we use."""

import ctypes
from collections.abc import Sequence
from typing import Any

import llama_cpp as llama
from jinja2 import TemplateError
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from hf_relatedness.models.gguf.vocabulary import OWN_KEY
from hf_relatedness.tokens.prompts import OWN_LANGUAGE, OWN_STRATEGY, OWN_SYSTEM, SMALL_WIDTH, ModelTraits

_SPECIAL = llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_UNKNOWN | llama.LLAMA_TOKEN_ATTR_UNUSED


class GgufTokenizer:
    """`owner` is whatever keeps the `llama_model` alive, and has it as `model`."""

    model_max_length = pad_token_id = None

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        self._vocab = vocab = llama.llama_model_get_vocab(owner.model)
        tokens = range(llama.llama_vocab_n_tokens(vocab))
        self._pieces = [self._piece(token) for token in tokens]
        kinds = [llama.llama_vocab_get_attr(vocab, token) for token in tokens]
        self.all_special_ids = {token for token in tokens if kinds[token] & _SPECIAL}
        added = (token for token in tokens if kinds[token] & (_SPECIAL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED))
        self.added_tokens_decoder = {token: text for token in added if (text := self.decode([token]))}
        ends = llama.llama_vocab_bos(vocab), llama.llama_vocab_eos(vocab)
        self.bos_token_id, self.eos_token_id = (token if token >= 0 else None for token in ends)
        endings = [token for token in tokens if llama.llama_vocab_is_eog(vocab, token)]
        is_small = llama.llama_model_n_embd(owner.model) <= SMALL_WIDTH
        self.traits = ModelTraits(llama.llama_model_n_ctx_train(owner.model), endings, is_small=is_small)

        own = {name: self.metadata(OWN_KEY + name) for name in (OWN_LANGUAGE, OWN_STRATEGY, OWN_SYSTEM)}
        self.init_kwargs = {name: value for name, value in own.items() if value is not None}
        self.chat_template = self.metadata("tokenizer.chat_template")
        bos, eos = (self.decode([token]) for token in ends)
        self._formatter = Jinja2ChatFormatter(self.chat_template or "", eos_token=eos, bos_token=bos)

    def __len__(self) -> int:
        return len(self._pieces)

    def metadata(self, key: str) -> str | None:
        if (size := llama.llama_model_meta_val_str(self._owner.model, key.encode(), None, 0)) < 0:
            return None
        llama.llama_model_meta_val_str(
            self._owner.model, key.encode(), room := ctypes.create_string_buffer(size + 1), size + 1
        )
        return room.value.decode(errors="replace")

    def encode(self, text: str, add_special_tokens: bool = True, verbose: bool = False) -> list[int]:
        written = text.encode()
        room = (llama.llama_token * (3 * len(written) + 8))()  # SentencePiece may write a space in three bytes
        count = llama.llama_tokenize(self._vocab, written, len(written), room, len(room), add_special_tokens, True)
        return list(room[:count])

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool = False, **_: Any) -> str:
        skipped = self.all_special_ids if skip_special_tokens else ()
        pieces = (self._pieces[token] for token in tokens if 0 <= token < len(self) and token not in skipped)
        return b"".join(pieces).decode(errors="replace")

    def convert_ids_to_tokens(self, token: int) -> str:
        return str(llama.llama_vocab_get_text(self._vocab, token), errors="replace")

    def apply_chat_template(self, messages: Any, *, tokenize: bool, add_generation_prompt: bool, **options: Any) -> str:
        """As text, and with the generation prompt."""
        try:
            return str(self._formatter(messages=messages, **options).prompt)
        except ValueError as error:  # the template's own `raise_exception`
            raise TemplateError(str(error)) from error

    def _piece(self, token: int, size: int = 64) -> bytes:
        """The C API writes into a buffer, and returns minus the size that it needs if that is too small."""
        count = llama.llama_token_to_piece(self._vocab, token, room := ctypes.create_string_buffer(size), size, 0, True)
        return room.raw[:count] if count >= 0 else self._piece(token, -count)
