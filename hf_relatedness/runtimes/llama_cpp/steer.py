"""`steer_llama`: steering as the `logits_processor` of a user's own `llama_cpp.Llama`."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np

from hf_relatedness.decoding.planner import usual_planner
from hf_relatedness.decoding.run_tracker import Ids, RunTracker
from hf_relatedness.decoding.scores import Floats, Scores
from hf_relatedness.decoding.steering import Steering, steer
from hf_relatedness.runtimes.guarded import force_end, log_fault
from hf_relatedness.text.chats import History, from_messages

_TOKENIZERS: "WeakKeyDictionary[Any, Any]" = WeakKeyDictionary()


def steer_llama(llama: Any, conversation: History, **options: Any) -> Any:
    """For `create_chat_completion` or `create_completion`. It is `steer` without the anti-LM, and has its keywords.

    Args:
        conversation: the user's message, or the role/content messages that the prompt is made of.
    """
    from hf_relatedness.runtimes.llama_cpp.tokenizer import GgufTokenizer  # this module loads without the extra

    if llama not in _TOKENIZERS:
        _TOKENIZERS[llama] = GgufTokenizer(proxy(llama))
    tokenizer, tracker = _TOKENIZERS[llama], RunTracker()
    (plan,) = usual_planner(tokenizer.traits, tokenizer, False, **options).plans([from_messages(conversation)])
    steering = Steering(plan, tokenizer)

    def process(ids: Ids, logits: Floats) -> Floats:
        scores = Scores(np.array(logits, np.float32))
        try:
            steer(tracker.follow(ids[None], lambda _: [steering]), [scores])
        except Exception:
            log_fault()
            force_end(scores, tokenizer.traits.endings)
        return scores.values

    return _Processors([process])


class _Processors(list[Any]):
    def extend(self, others: Iterable[Any]) -> Any:
        """Given `logit_bias`, llama-cpp-python uses what this returns, so a plain list would lose its processors."""
        others = list(others)
        together = [*others, *self]
        super().extend(own for own in others if not own.__module__.startswith("llama_cpp."))  # that is for one call
        return together
