"""On-topic replies from any Hugging Face model, with no retraining."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from hf_relatedness.added_words.change import add_words as add_words
    from hf_relatedness.added_words.change import swap_words as swap_words
    from hf_relatedness.conversation import Conversation as Conversation
    from hf_relatedness.custom_generate import steered_generate as steered_generate
    from hf_relatedness.data.dialogue import Dialogues as Dialogues
    from hf_relatedness.decoding.echo_suppressor import EchoSuppressor as EchoSuppressor
    from hf_relatedness.decoding.entity_enhancer import EntityEnhancer as EntityEnhancer
    from hf_relatedness.decoding.fast_generate import fast_generate as fast_generate
    from hf_relatedness.decoding.mmi_anti_lm import MMIAntiLM as MMIAntiLM
    from hf_relatedness.decoding.repetition_suppressor import RepetitionSuppressor as RepetitionSuppressor
    from hf_relatedness.decoding.strategies import Strategy as Strategy
    from hf_relatedness.errors import InputError as InputError
    from hf_relatedness.errors import LanguageWarning as LanguageWarning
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
    from hf_relatedness.request import Reply as Reply
    from hf_relatedness.request import Request as Request
    from hf_relatedness.responder import Responder as Responder
    from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig as RecurrentSeq2SeqConfig
    from hf_relatedness.seq2seq.modeling_recurrent import (
        RecurrentSeq2SeqForConditionalGeneration as RecurrentSeq2SeqForConditionalGeneration,
    )
    from hf_relatedness.seq2seq.tokenization_recurrent import WordTokenizer as WordTokenizer
    from hf_relatedness.settings import Settings as Settings
    from hf_relatedness.sharing.push import push_to_hub as push_to_hub
    from hf_relatedness.sharing.space import export_space as export_space
    from hf_relatedness.sharing.steering_repo import export_steering as export_steering
    from hf_relatedness.stock_generate import steer as steer
    from hf_relatedness.style.lora import with_lora as with_lora
    from hf_relatedness.style.settings import StyleSettings as StyleSettings
    from hf_relatedness.style.train import train_style as train_style
    from hf_relatedness.style.trainer import StyleTrainer as StyleTrainer
    from hf_relatedness.training.settings import TrainingSettings as TrainingSettings
    from hf_relatedness.training.train import train_seq2seq as train_seq2seq
    from hf_relatedness.tuning.grid import grid as grid
    from hf_relatedness.tuning.limits import Limits as Limits
    from hf_relatedness.tuning.search import tune as tune

# Imported on first use, so that `--help` and building a corpus index do not wait for torch.
_MODULES = {
    "Bleu": "metrics.modules",
    "Conversation": "conversation",
    "Dialogues": "data.dialogue",
    "Distinct": "metrics.modules",
    "Echo": "metrics.modules",
    "EchoSuppressor": "decoding.echo_suppressor",
    "EntityEnhancer": "decoding.entity_enhancer",
    "Explanation": "index.explanation",
    "InStyleRate": "metrics.modules",
    "InputError": "errors",
    "LanguageWarning": "errors",
    "Length": "metrics.modules",
    "Limits": "tuning.limits",
    "MMIAntiLM": "decoding.mmi_anti_lm",
    "Meteor": "metrics.modules",
    "Nist": "metrics.modules",
    "OnTopicRate": "metrics.modules",
    "RecurrentSeq2SeqConfig": "seq2seq.configuration_recurrent",
    "RecurrentSeq2SeqForConditionalGeneration": "seq2seq.modeling_recurrent",
    "RelatedEntities": "metrics.modules",
    "RelatednessIndex": "index.base",
    "RelevantRate": "metrics.modules",
    "Repeats": "metrics.modules",
    "RepetitionSuppressor": "decoding.repetition_suppressor",
    "Reply": "request",
    "Request": "request",
    "Responder": "responder",
    "RougeL": "metrics.modules",
    "Scorer": "metrics.scorer",
    "SentencePMI": "metrics.modules",
    "Settings": "settings",
    "StockReplies": "metrics.modules",
    "Strategy": "decoding.strategies",
    "StyleSettings": "style.settings",
    "StyleTrainer": "style.trainer",
    "Surprisal": "metrics.modules",
    "TrainingSettings": "training.settings",
    "WordTokenizer": "seq2seq.tokenization_recurrent",
    "add_words": "added_words.change",
    "export_space": "sharing.space",
    "export_steering": "sharing.steering_repo",
    "fast_generate": "decoding.fast_generate",
    "grid": "tuning.grid",
    "push_to_hub": "sharing.push",
    "steer": "stock_generate",
    "steered_generate": "custom_generate",
    "swap_words": "added_words.change",
    "train_seq2seq": "training.train",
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
