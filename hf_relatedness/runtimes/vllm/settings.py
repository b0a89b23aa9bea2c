"""What a request to vLLM asks of the steering, in its `vllm_xargs`."""

import os
from collections.abc import Mapping
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.decoding.strength import alpha_of

# Only our own runtime sets this variable, to a folder in which a worker leaves the cause of a failed reply under the
# request's name. Only then may a request bring its name and its plan, which no limit has been checked on.
FAULTS_VARIABLE, NAME, PLAN = "HF_RELATEDNESS_VLLM_FAULTS", "relatedness_request", "relatedness_plan"
INDEX_VARIABLE = "HF_RELATEDNESS_INDEX"  # the server's, since no request may name a path

_PREFIX = "relatedness"
_MOST_TOPIC_CHARACTERS = 2_000  # the engine waits while they are read
_STRONGEST = 100.0


def asks_for_steering(arguments: Mapping[str, Any] | None) -> bool:
    return any(name.partition("_")[0] == _PREFIX for name in arguments or ())


def is_planned(arguments: Mapping[str, Any]) -> bool:
    return FAULTS_VARIABLE in os.environ and isinstance(arguments.get(PLAN), dict)


def options_in(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As keywords of `usual_planner`."""
    from hf_relatedness.index.subjects import Preferences  # not until a request asks: every vLLM process imports this

    given = {name: value for name, value in arguments.items() if name.partition("_")[0] == _PREFIX}
    strength = given.pop(_PREFIX, "normal")
    lists = {name: given.pop(f"{_PREFIX}_{name}", []) for name in ("topics", "never")}
    lists = {name: own if isinstance(own, list) else [own] for name, own in lists.items()}
    if given:
        raise InputError(f"the steering takes {_PREFIX}, {_PREFIX}_topics and {_PREFIX}_never, not {min(given)!r:.60}")
    alpha = alpha_of(alpha=strength) if type(strength) in (int, float) and abs(strength) <= _STRONGEST else None
    preferences = Preferences(**lists)
    if sum(map(len, preferences.topics)) > _MOST_TOPIC_CHARACTERS:
        raise InputError(f"{_PREFIX}_topics takes up to {_MOST_TOPIC_CHARACTERS:,} characters")
    return {"alpha": alpha_of(strength) if alpha is None else alpha, **lists}
