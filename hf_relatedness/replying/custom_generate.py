"""What an exported `custom_generate` repository calls. Those are stored, so its arguments must keep their meaning."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from transformers import LogitsProcessorList

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.recent import last_saved
from hf_relatedness.decoding.planner import default_index
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.decoding.strength import DEFAULT_ALPHAS
from hf_relatedness.decoding.usual_strategy import usual_preset, usual_strategy
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.models.loading import load_tokenizer
from hf_relatedness.replying.responder import Responder
from hf_relatedness.text.chats import Chat, History
from hf_relatedness.tokens.prompt_reading import chats_in
from hf_relatedness.tokens.prompts import ModelTraits, language_of

FORMAT_VERSION = 1  # of `steering`; one that names none is of format 1


def steered_generate(
    model: Any,
    steering: Mapping[str, Any],
    *,
    utterances: History | Sequence[History | Chat] | None = None,
    tokenizer: Any = None,
    logits_processor: Any = None,
    **arguments: Any,
) -> Any:
    """`model.generate(**arguments)`, steered as by a `Responder` with the keywords in `steering`.

    Without `utterances`, they are read from the prompts: the system prompt and the user's messages, or all of a
    prompt with no chat template.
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
        utterances = chats_in(ids.tolist(), tokenizer)
    name, tuned = options.pop("index"), options.pop("strategy")
    index = _index(name, language_of(tokenizer), name and last_saved(Path(name) / "config.json"))
    if "format_version" not in steering and options["form"] == "paper":
        options |= _migrated(options["alpha"], index)
    config = arguments.get("generation_config") or model.generation_config
    search = {"num_beams": arguments.get("num_beams") or config.num_beams or 1}
    form, alpha = options["form"], options["alpha"]
    own = (
        Strategy(**tuned)
        if tuned
        else usual_strategy(usual_preset(ModelTraits.of(model), tokenizer, form, alpha), alpha)
    )
    strategy = replace(own, generation=search, samples=1, groups=1)
    responder = Responder(model, tokenizer, index, strategy=strategy, max_new_tokens=1, **options)
    ours = responder.processors(utterances)
    processors = LogitsProcessorList([*(logits_processor or ()), *ours])
    return model.generate(logits_processor=processors, tokenizer=tokenizer, **arguments)


def _migrated(alpha: float, index: RelatednessIndex) -> dict[str, Any]:
    """An export with no version may pair the paper's form with an index that has no PMI."""
    if index.has_pmi:
        return {}
    warnings.warn("this steering's index has no PMI, so the default form stands in for the paper's", stacklevel=3)
    return {"form": "default", "alpha": alpha * DEFAULT_ALPHAS["default"] / DEFAULT_ALPHAS["paper"]}


_tokenizer = lru_cache(4)(load_tokenizer)


@lru_cache(4)
def _index(name: str | None, language: str, _saved: int | None) -> RelatednessIndex:
    return default_index(language) if name is None else RelatednessIndex.from_pretrained(name)
