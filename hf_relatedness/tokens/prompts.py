"""A conversation as the token ids that a model expects, within its context window."""

import copy
import re
import warnings
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from jinja2 import TemplateError

from hf_relatedness.base.errors import InputError
from hf_relatedness.text.chats import Chat
from hf_relatedness.tokens.reasoning import Reasoning
from hf_relatedness.tokens.vocabulary import Vocabulary

DEFAULT_SYSTEM = "You are a friendly person having a casual chat. React to what you hear, in a sentence or two."

# In the config of a style's tokenizer: the system prompt that it was trained under, its language, and its strategy.
OWN_SYSTEM, OWN_LANGUAGE, OWN_STRATEGY = "system_prompt", "reply_language", "reply_strategy"

SMALL_WIDTH = 1_280  # of a model's states, up to about a billion parameters

_T5_INSTRUCTION = "Write the next line of this conversation."
_UNSTATED = 1_000_000  # tokenizers with no limit claim an enormous one
_MOST_CHARACTERS_A_TOKEN = 32
_STRIDES = 8  # in a context window


class ModelTraits(NamedTuple):
    """What a prompt depends on, whichever engine runs the model."""

    window: int | None  # in tokens
    endings: Sequence[int]  # beside the tokenizer's own
    is_encoder_decoder: bool = False
    is_t5: bool = False
    reply_start: Sequence[int] = ()
    is_small: bool = False  # so that several candidates cost little time

    @staticmethod
    def of(model: Any) -> "ModelTraits":
        """A transformers model's."""
        ends = model.generation_config.eos_token_id
        forced = getattr(model.generation_config, "forced_bos_token_id", None)  # BART's
        endings, start = ([own] if isinstance(own, int) else own or [] for own in (ends, forced))
        return ModelTraits.from_config(model.config)._replace(endings=endings, reply_start=start)

    @staticmethod
    def from_config(config: Any) -> "ModelTraits":
        sizes = config.get_text_config()
        window, width = getattr(sizes, "max_position_embeddings", None), getattr(sizes, "hidden_size", 0)
        return ModelTraits(window, (), config.is_encoder_decoder, "t5" in config.model_type, (), width <= SMALL_WIDTH)

    def within(self, window: int | None) -> "ModelTraits":
        return self._replace(window=min(filter(None, (self.window, window)), default=None))


def is_word_tokenizer(tokenizer: Any) -> bool:
    """Our seq2seq's, which may have been loaded from the copy of its code."""
    return any(kind.__name__ == "WordTokenizer" for kind in type(tokenizer).__mro__)


def language_of(tokenizer: Any) -> str:
    """Only our own tokenizer, or a style's, says what language its model speaks."""
    return str(tokenizer.language if is_word_tokenizer(tokenizer) else tokenizer.init_kwargs.get(OWN_LANGUAGE, "en"))


def never_empty(ids: Sequence[int], tokenizer: Any) -> list[int]:
    """A model cannot start from no token at all."""
    markers = [
        own for own in (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id) if own is not None
    ]
    if not (ids or markers):
        raise InputError("the tokenizer has no start, end or padding token; give an unconditional_prompt")
    return list(ids) or markers[:1]


class Prompter:
    """Chat models get their template. Other language models get an "A: ... B:" transcript to continue, whose
    reply ends at the line break. An encoder-decoder that is not T5 is taken to be trained on bare utterances,
    and gets the last one alone.
    """

    def __init__(self, traits: ModelTraits, tokenizer: Any, system: str | None, max_new_tokens: int) -> None:
        self.traits, self.tokenizer = traits, tokenizer
        self._is_bare = traits.is_encoder_decoder and not traits.is_t5
        self.ends_at_line_break = not (tokenizer.chat_template or traits.is_encoder_decoder)
        self.longest_reply = max_new_tokens
        markers = sorted((str(token) for token in tokenizer.added_tokens_decoder.values()), key=len, reverse=True)
        markers = [re.escape(marker) for marker in markers if marker.startswith(("<", "["))]
        self._marker = re.compile("|".join(markers)) if markers else None
        self.reasoning = Reasoning(tokenizer)

        self._window = min(size for size in (traits.window, tokenizer.model_max_length, _UNSTATED) if size)
        self._room = self._window if traits.is_encoder_decoder else self._window - max_new_tokens
        if traits.window and max_new_tokens > traits.window:
            self._room = 0
        self._take_system(tokenizer.init_kwargs.get(OWN_SYSTEM) if system is None else system)

    def _take_system(self, system: str | None) -> None:
        self.system = system
        self._system = system and self.as_text(system)  # a front end may put a document there
        if len(self._render([""])) >= self._room:
            raise InputError(
                f"the system prompt and {self.longest_reply} new tokens leave no room in the model's window of "
                f"{self._window}"
            )

    def encode(self, turns: Sequence[str]) -> list[int]:
        """`turns` alternate between user and model, and end with the user. The oldest go first if room is short."""
        turns = [self.as_text(turn[-self._room * _MOST_CHARACTERS_A_TOKEN :]) for turn in turns]
        if len(ids := self._render(turns)) <= self._room:
            return ids
        last = turns[-1]
        shorter = self._later_starts(turns)
        dropped = bisect_left(shorter, True, key=lambda start: len(self._render(turns[start:])) <= self._room)
        if dropped < len(shorter):
            return self._render(turns[shorter[dropped] :])
        warnings.warn("an utterance is longer than the model's context window; only its end is read", stacklevel=2)
        cut = bisect_left(range(len(last)), True, key=lambda start: len(self._render([last[start:]])) <= self._room)
        return self._render([last[cut:]])

    def encode_chat(self, chat: Chat) -> list[int]:
        """Under the chat's own system prompt, if it has one."""
        if chat.system in (None, self.system):
            return self.encode(chat.turns)
        other = copy.copy(self)
        other._take_system(chat.system)
        return other.encode(chat.turns)

    def encode_reply(self, text: str) -> list[int]:
        """`text` as the model would write it after a prompt, up to the longest reply."""
        text = " " * self.ends_at_line_break + self.as_text(text[: self.longest_reply * _MOST_CHARACTERS_A_TOKEN])
        return self._ids(text)[: self.longest_reply]

    def count(self, text: str) -> int:
        """The tokens of `text` alone."""
        return len(self._ids(text))

    @cached_property
    def endings(self) -> set[int]:
        """The special tokens that end a reply."""
        return {*self.traits.endings, self.tokenizer.eos_token_id} - {None}

    @cached_property
    def stops(self) -> list[int]:
        """Every token that ends a reply."""
        tokens = Vocabulary.of(self.tokenizer).tokens if self.ends_at_line_break else ()
        return sorted(self.endings | {token for token, own in enumerate(tokens) if own.piece.endswith(b"\n")})

    @cached_property
    def end_of_reply(self) -> int:
        """The token that a model in training is to end with. Of several, the one that its template ends a turn with."""
        if self.ends_at_line_break and "\n" in self.tokenizer.decode(ids := self.encode_reply("a\n")[-1:]):
            return ids[0]
        used = [token for token in self._render(["a", "a", "a"]) if token in self.endings]
        if not (used or self.endings):
            raise InputError("the model has no end token, so it cannot learn where a reply ends")
        return used[-1] if used else min(self.endings)

    def _later_starts(self, turns: Sequence[str]) -> Sequence[int]:
        """Where the conversation may begin instead. They lie some way apart, so that one serves for several turns,
        which a model with a cache then need not read from the start.
        """
        starts = range(2, len(turns), 2)
        if self.traits.is_t5 or self._is_bare:  # an encoder reads it all at every turn anyway
            return starts
        stride = max(1, self._room // _STRIDES)
        markup = (len(self._render(["", "", ""])) - len(self._render([""]))) / 2  # the template's tokens for a turn
        strides = [tokens // stride for tokens in accumulate((self.count(turn) + markup for turn in turns), initial=0)]
        return [at for at in starts if strides[at] > strides[at - 2] or at == len(turns) - 1]

    def as_text(self, text: str) -> str:
        """A space inside "<|im_end|>" and its kin keeps a user's text from being read as the template's."""
        return self._marker.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text) if self._marker else text

    def text(self, turns: Sequence[str]) -> str:
        return self._chat(turns) if self.tokenizer.chat_template else self._transcript(turns)

    def _render(self, turns: Sequence[str]) -> list[int]:
        return self._ids(self.text(turns), add_special_tokens=not self.tokenizer.chat_template)

    def _ids(self, text: str, add_special_tokens: bool = False) -> list[int]:
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False)
        return ids

    def _transcript(self, turns: Sequence[str]) -> str:
        if self._is_bare:
            return turns[-1]
        system = _T5_INSTRUCTION if self._system is None and self.traits.is_t5 else self._system
        lines = [*(f"{'AB'[number % 2]}: {' '.join(turn.split())}" for number, turn in enumerate(turns)), "B:"]
        return "\n".join([system, *lines] if system else lines)

    def _chat(self, turns: Sequence[str]) -> str:
        system = DEFAULT_SYSTEM if self._system is None else self._system
        messages = [{"role": ("user", "assistant")[number % 2], "content": turn} for number, turn in enumerate(turns)]
        if system:
            try:
                return self._template([{"role": "system", "content": system}, *messages])
            except TemplateError:  # Gemma's template, for one, refuses the system role
                messages[0]["content"] = f"{system}\n\n{turns[0]}"
        return self._template(messages)

    def _template(self, messages: list[dict[str, str]]) -> str:
        # Replies are short, and a reasoning model that is asked to think would spend them all on that.
        options = {"add_generation_prompt": True, "enable_thinking": False}
        return self.reasoning.skipped_in(str(self.tokenizer.apply_chat_template(messages, tokenize=False, **options)))
