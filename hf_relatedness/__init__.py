"""On-topic replies from any Hugging Face model, with no retraining."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from hf_relatedness.base.errors import EngineError as EngineError
    from hf_relatedness.base.errors import InputError as InputError
    from hf_relatedness.base.errors import LanguageWarning as LanguageWarning
    from hf_relatedness.data.dialogue import Dialogues as Dialogues
    from hf_relatedness.decoding.strategies import Strategy as Strategy
    from hf_relatedness.exports.gguf import export_gguf as export_gguf
    from hf_relatedness.exports.push import push_to_hub as push_to_hub
    from hf_relatedness.exports.space import export_space as export_space
    from hf_relatedness.exports.steering_repo import export_steering as export_steering
    from hf_relatedness.index.base import RelatednessIndex as RelatednessIndex
    from hf_relatedness.index.explanation import Explanation as Explanation
    from hf_relatedness.metrics.modules import Bleu as Bleu
    from hf_relatedness.metrics.modules import Distinct as Distinct
    from hf_relatedness.metrics.modules import Echo as Echo
    from hf_relatedness.metrics.modules import InStyleRate as InStyleRate
    from hf_relatedness.metrics.modules import Length as Length
    from hf_relatedness.metrics.modules import Meteor as Meteor
    from hf_relatedness.metrics.modules import Nist as Nist
    from hf_relatedness.metrics.modules import OnTopicRate as OnTopicRate
    from hf_relatedness.metrics.modules import RelatedEntities as RelatedEntities
    from hf_relatedness.metrics.modules import RelevantRate as RelevantRate
    from hf_relatedness.metrics.modules import Repeats as Repeats
    from hf_relatedness.metrics.modules import RougeL as RougeL
    from hf_relatedness.metrics.modules import SentencePMI as SentencePMI
    from hf_relatedness.metrics.modules import StockReplies as StockReplies
    from hf_relatedness.metrics.modules import Surprisal as Surprisal
    from hf_relatedness.metrics.scorer import Scorer as Scorer
    from hf_relatedness.models.added_words.change import add_words as add_words
    from hf_relatedness.models.added_words.change import swap_words as swap_words
    from hf_relatedness.replying.conversation import Conversation as Conversation
    from hf_relatedness.replying.custom_generate import steered_generate as steered_generate
    from hf_relatedness.replying.request import Reply as Reply
    from hf_relatedness.replying.request import Request as Request
    from hf_relatedness.replying.responder import Responder as Responder
    from hf_relatedness.replying.settings import Settings as Settings
    from hf_relatedness.runtimes.llama_cpp.steer import steer_llama as steer_llama
    from hf_relatedness.runtimes.transformers.fast_generate import fast_generate as fast_generate
    from hf_relatedness.runtimes.transformers.processors import EchoSuppressor as EchoSuppressor
    from hf_relatedness.runtimes.transformers.processors import EntityEnhancer as EntityEnhancer
    from hf_relatedness.runtimes.transformers.processors import MMIAntiLM as MMIAntiLM
    from hf_relatedness.runtimes.transformers.processors import RepetitionSuppressor as RepetitionSuppressor
    from hf_relatedness.runtimes.transformers.steer import steer as steer
    from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig as RecurrentSeq2SeqConfig
    from hf_relatedness.seq2seq.modeling_recurrent import (
        RecurrentSeq2SeqForConditionalGeneration as RecurrentSeq2SeqForConditionalGeneration,
    )
    from hf_relatedness.seq2seq.tokenization_recurrent import WordTokenizer as WordTokenizer
    from hf_relatedness.seq2seq.training.settings import TrainingSettings as TrainingSettings
    from hf_relatedness.seq2seq.training.train import train_seq2seq as train_seq2seq
    from hf_relatedness.style.lora import with_lora as with_lora
    from hf_relatedness.style.settings import StyleSettings as StyleSettings
    from hf_relatedness.style.train import train_style as train_style
    from hf_relatedness.style.trainer import StyleTrainer as StyleTrainer
    from hf_relatedness.tuning.grid import grid as grid
    from hf_relatedness.tuning.limits import Limits as Limits
    from hf_relatedness.tuning.search import tune as tune

# Imported on first use, so that `--help` and building a corpus index do not wait for torch.
_MODULES = {
    "Bleu": "metrics.modules",
    "Conversation": "replying.conversation",
    "Dialogues": "data.dialogue",
    "Distinct": "metrics.modules",
    "Echo": "metrics.modules",
    "EchoSuppressor": "runtimes.transformers.processors",
    "EntityEnhancer": "runtimes.transformers.processors",
    "EngineError": "base.errors",
    "Explanation": "index.explanation",
    "InStyleRate": "metrics.modules",
    "InputError": "base.errors",
    "LanguageWarning": "base.errors",
    "Length": "metrics.modules",
    "Limits": "tuning.limits",
    "MMIAntiLM": "runtimes.transformers.processors",
    "Meteor": "metrics.modules",
    "Nist": "metrics.modules",
    "OnTopicRate": "metrics.modules",
    "RecurrentSeq2SeqConfig": "seq2seq.configuration_recurrent",
    "RecurrentSeq2SeqForConditionalGeneration": "seq2seq.modeling_recurrent",
    "RelatedEntities": "metrics.modules",
    "RelatednessIndex": "index.base",
    "RelevantRate": "metrics.modules",
    "Repeats": "metrics.modules",
    "RepetitionSuppressor": "runtimes.transformers.processors",
    "Reply": "replying.request",
    "Request": "replying.request",
    "Responder": "replying.responder",
    "RougeL": "metrics.modules",
    "Scorer": "metrics.scorer",
    "SentencePMI": "metrics.modules",
    "Settings": "replying.settings",
    "StockReplies": "metrics.modules",
    "Strategy": "decoding.strategies",
    "StyleSettings": "style.settings",
    "StyleTrainer": "style.trainer",
    "Surprisal": "metrics.modules",
    "TrainingSettings": "seq2seq.training.settings",
    "WordTokenizer": "seq2seq.tokenization_recurrent",
    "add_words": "models.added_words.change",
    "export_gguf": "exports.gguf",
    "export_space": "exports.space",
    "export_steering": "exports.steering_repo",
    "fast_generate": "runtimes.transformers.fast_generate",
    "grid": "tuning.grid",
    "push_to_hub": "exports.push",
    "steer": "runtimes.transformers.steer",
    "steer_llama": "runtimes.llama_cpp.steer",
    "steered_generate": "replying.custom_generate",
    "swap_words": "models.added_words.change",
    "train_seq2seq": "seq2seq.training.train",
    "train_style": "style.train",
    "tune": "tuning.search",
    "with_lora": "style.lora",
}
__all__ = list(_MODULES)

# The Auto classes learn of the seq2seq as soon as both packages are imported, in either order.
register_post_import_hook(lambda _: import_module(f"{__name__}.seq2seq"), "transformers")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
