"""What an exported `custom_generate` repository calls. Those are stored, so its arguments must keep their meaning."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from transformers import LogitsProcessorList

from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.errors import InputError
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.subject import Messages
from hf_relatedness.pretrained import load_tokenizer
from hf_relatedness.recent import last_saved
from hf_relatedness.responder import Responder, language_of, usual_strategy

FORMAT_VERSION = 1  # of `steering`; one that names none is of format 1

_BEFORE, _MESSAGE = "\ue000", "\ue001"  # characters that no template holds


def steered_generate(
    model: Any,
    steering: Mapping[str, Any],
    *,
    utterances: str | Sequence[Messages] | None = None,
    tokenizer: Any = None,
    logits_processor: Any = None,
    **arguments: Any,
) -> Any:
    """`model.generate(**arguments)`, steered as by a `Responder` with the keywords in `steering`.

    Without `utterances`, each is the last user message of its prompt, or all of a prompt with no chat template.
    """
    options = dict(steering)
    if options.pop("format_version", 1) not in range(1, FORMAT_VERSION + 1):
        raise InputError("this exported steering is in a newer format; upgrade hf-relatedness")
    if tokenizer is None and not model.name_or_path:
        raise InputError("the model has no name to load its tokenizer by; give tokenizer=")
    tokenizer = _tokenizer(model.name_or_path) if tokenizer is None else tokenizer
    if utterances is None:
        ids = arguments["inputs"] if arguments.get("inputs") is not None else arguments.get("input_ids")
        if ids is None:
            raise InputError("give input_ids, or utterances=")
        utterances = _last_messages(tokenizer, ids.tolist())
    name, tuned = options.pop("index"), options.pop("strategy")
    index = _index(name, language_of(tokenizer), name and last_saved(Path(name) / "config.json"))
    config = arguments.get("generation_config") or model.generation_config
    search = {"num_beams": arguments.get("num_beams") or config.num_beams or 1}
    own = Strategy(**tuned) if tuned else usual_strategy(model, tokenizer, options["form"], options["alpha"])
    strategy = replace(own, generation=search, samples=1, groups=1)
    responder = Responder(model, tokenizer, index, strategy=strategy, max_new_tokens=1, **options)
    ours = responder.processors([utterances] if isinstance(utterances, str) else utterances)
    processors = LogitsProcessorList([*(logits_processor or ()), *ours])
    return model.generate(logits_processor=processors, tokenizer=tokenizer, **arguments)


_tokenizer = lru_cache(4)(load_tokenizer)


@lru_cache(4)
def _index(name: str | None, language: str, _saved: int | None) -> RelatednessIndex:
    return RelatednessIndex.from_encoder(language=language) if name is None else RelatednessIndex.from_pretrained(name)


def _last_messages(tokenizer: Any, prompts: list[list[int]]) -> list[str]:
    """In each prompt, what stands where the chat template puts a user's message."""
    if not tokenizer.chat_template:
        return list(tokenizer.decode(prompts, skip_special_tokens=True))

    def around(*turns: str) -> list[str]:
        chat = [{"role": ("user", "assistant")[place % 2], "content": turn} for place, turn in enumerate(turns)]
        text: str = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        return text.rpartition(_BEFORE)[2].split(_MESSAGE)

    (first, closing), (later, _) = around(_MESSAGE), around("a", _BEFORE, _MESSAGE)
    opening = os.path.commonprefix([first[::-1], later[::-1]])[::-1].strip()  # noqa: RUF071
    texts: list[str] = tokenizer.decode(prompts)
    texts = [text.rpartition(opening)[2] for text in texts] if opening else texts
    texts = [text.partition(closing.split()[0])[0] for text in texts] if closing.strip() else texts
    return [text.strip() for text in tokenizer.decode(tokenizer(texts).input_ids, skip_special_tokens=True)]
