"""The papers' word-level recurrent encoder-decoder. Importing this registers it with the Auto classes."""

from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.modeling_recurrent import RecurrentSeq2SeqForConditionalGeneration
from hf_relatedness.seq2seq.tokenization_recurrent import WordTokenizer

AutoConfig.register(RecurrentSeq2SeqConfig.model_type, RecurrentSeq2SeqConfig)
AutoModelForSeq2SeqLM.register(RecurrentSeq2SeqConfig, RecurrentSeq2SeqForConditionalGeneration)
AutoTokenizer.register(RecurrentSeq2SeqConfig, WordTokenizer)
