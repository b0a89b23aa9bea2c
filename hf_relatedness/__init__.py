"""On-topic replies from any Hugging Face model, with no retraining."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hf_relatedness.conversation import Conversation as Conversation
    from hf_relatedness.decoding.entity_enhancer import EntityEnhancer as EntityEnhancer
    from hf_relatedness.decoding.mmi_anti_lm import MMIAntiLM as MMIAntiLM
    from hf_relatedness.decoding.repetition_suppressor import RepetitionSuppressor as RepetitionSuppressor
    from hf_relatedness.decoding.strategies import Strategy as Strategy
    from hf_relatedness.errors import InputError as InputError
    from hf_relatedness.errors import LanguageWarning as LanguageWarning
    from hf_relatedness.index.base import RelatednessIndex as RelatednessIndex
    from hf_relatedness.index.explanation import Explanation as Explanation
    from hf_relatedness.responder import Responder as Responder

# Imported on first use, so that `--help` and building a corpus index do not wait for torch.
_MODULES = {
    "Conversation": "conversation",
    "EntityEnhancer": "decoding.entity_enhancer",
    "Explanation": "index.explanation",
    "InputError": "errors",
    "LanguageWarning": "errors",
    "MMIAntiLM": "decoding.mmi_anti_lm",
    "RelatednessIndex": "index.base",
    "RepetitionSuppressor": "decoding.repetition_suppressor",
    "Responder": "responder",
    "Strategy": "decoding.strategies",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
