"""Small tokenizers and random models that need no download."""

import inspect
from functools import cache
from pathlib import Path

import networkx as nx
import torch
from skips import needs_hardware, needs_version
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    GenerationMixin,
    GPT2Config,
    LlamaConfig,
    T5Config,
    TokenizersBackend,
)

from hf_relatedness import (
    RecurrentSeq2SeqConfig,
    RecurrentSeq2SeqForConditionalGeneration,
    RelatednessIndex,
    WordTokenizer,
)
from hf_relatedness.decoding.strategies import STRATEGIES

SPECIALS = ["<pad>", "</s>", "<unk>"]
PAD, EOS, UNK = range(3)
WORDS = [
    "the",
    "a",
    "my",
    "is",
    "and",
    "i",
    "you",
    "it",
    "not",
    "million",
    "billion",
    "laptop",
    "computer",
    "Computer",
    "screen",
    "dog",
    "puppy",
    "bone",
    "cat",
    "milk",
    "guitar",
    "music",
    "song",
    "key",
    "note",
    "book",
    "ice",
    "cream",
    ",",
    ".",
]
FRAGMENTS = ["mac", "Mac", "Book", "beth", "board", "zor", "Zor", "bl", "ax", "atrics", "s", "COMP", "UTER", "think"]
STORED = Path(__file__).parent / "stored"  # one example of each stored format, which must go on opening
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

needs_gpu = needs_hardware("a GPU", DEVICE == "cuda")
needs_sorted_sampled_beams = needs_version(
    "a transformers that sorts sampled beams, as the fast loop does",
    "sort(" in inspect.getsource(GenerationMixin._get_top_k_continuations),
)


def _wrap(backend):
    tokenizer = TokenizersBackend(tokenizer_object=backend, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")
    tokenizer.padding_side = "left"
    return tokenizer


def _numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys([*SPECIALS, *tokens]))}


def word_tokenizer(words=WORDS):
    backend = Tokenizer(models.WordLevel(_numbered(words), unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return _wrap(backend)


def bpe_tokenizer():
    """Byte-level, with a token for each word and fragment, bare and after a space."""
    tokens, merges = sorted(pre_tokenizers.ByteLevel.alphabet()), []
    for text in (f"{space}{word}" for space in ("Ġ", "") for word in [*WORDS, *FRAGMENTS]):
        for length in range(2, len(text) + 1):
            if text[:length] not in tokens:
                tokens.append(text[:length])
                merges.append((text[: length - 1], text[length - 1]))
    backend = Tokenizer(models.BPE(_numbered(tokens), merges, ignore_merges=True))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return _wrap(backend)


def sentencepiece_tokenizer():
    """Unigram, with byte fallback."""
    pieces = [f"{space}{word}" for space in ("▁", "") for word in [*WORDS, *FRAGMENTS]]
    pieces += ["▁", "子", "猫", *(f"<0x{byte:02X}>" for byte in range(256))]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in _numbered(pieces)], UNK, byte_fallback=True))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return _wrap(backend)


TOKENIZERS = {"word": word_tokenizer, "bpe": bpe_tokenizer, "sentencepiece": sentencepiece_tokenizer}
ARCHITECTURES = ["llama", "gpt2", "t5"]


def model_for(tokenizer, architecture="llama", seed=0):
    """Its weights are large enough for the next token to depend on the ones before."""
    torch.manual_seed(seed)
    shared = {"vocab_size": len(tokenizer), "pad_token_id": PAD, "eos_token_id": EOS, "bos_token_id": None}
    if architecture == "t5":
        shared["vocab_size"] += 5  # T5 has spare rows
        config = T5Config(d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2, decoder_start_token_id=PAD, **shared)
        model = AutoModelForSeq2SeqLM.from_config(config)
        torch.nn.init.normal_(model.shared.weight, std=0.7)
        return model.eval().to(DEVICE)
    shared |= {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 16, "max_position_embeddings": 128}
    shared |= {"initializer_range": 0.25, "tie_word_embeddings": False}
    config = GPT2Config(**shared) if architecture == "gpt2" else LlamaConfig(intermediate_size=32, **shared)
    return AutoModelForCausalLM.from_config(config).eval().to(DEVICE)


def strategies_for(model):
    """An encoder-decoder's sentences cannot be chosen."""
    return [name for name, own in STRATEGIES.items() if not (own.chooses_sentences and model.config.is_encoder_decoder)]


def trained_tokenizer(more_words=()):
    return WordTokenizer.train([*WORDS, *more_words])


def recurrent_model(tokenizer, seed=0, **settings):
    torch.manual_seed(seed)
    sizes = {"vocab_size": len(tokenizer), "embedding_size": 10, "hidden_size": 12, "dropout": 0.0, "word_noise": 0.0}
    model = RecurrentSeq2SeqForConditionalGeneration(RecurrentSeq2SeqConfig(**sizes | settings))
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.6)
    return model.eval().to(DEVICE)


def index_of(language=None, form="default", **neighbours):
    """An index in which each keyword's neighbours score exactly 1."""
    if form == "paper":  # each neighbour is in half of the responses, and in that of its keyword: 1 bit
        pairs = [(word, " ".join(others)) for word, others in neighbours.items()]
        filler = [("zzz", " ".join(response for _, response in pairs))] * (len(pairs) - 1) + [("zzz", "zzz")]
        return RelatednessIndex.from_corpus(pairs + filler, form="paper", language=language or "en")
    edges = [(word, other) for word, others in neighbours.items() for other in others]
    return RelatednessIndex.from_graph(nx.Graph(edges), language=language)


@cache
def pets_and_gadgets(form="default"):
    return index_of(
        form=form, laptop=["computer", "screen", "macbook"], dog=["puppy", "bone"], guitar=["music", "song"]
    )


def generate(model, tokenizer, prompts, processors, /, **settings):
    """The new tokens of each sequence, up to its end."""
    batch = tokenizer(prompts, padding=True, return_tensors="pt").to(model.device)
    output = model.generate(**batch, logits_processor=processors, **{"max_new_tokens": 8} | settings)
    rows = output[:, 1 if model.config.is_encoder_decoder else batch.input_ids.shape[1] :].tolist()
    return [row[: row.index(EOS) + 1] if EOS in row else row for row in rows]


@torch.no_grad()
def next_logits(model, prompt, reply):
    """One uncached, unpadded pass."""
    if model.config.is_encoder_decoder:
        inputs = {"input_ids": [prompt], "decoder_input_ids": [[PAD, *reply]]}
    else:
        inputs = {"input_ids": [[*prompt, *reply]]}
    return model(**{name: torch.tensor(ids, device=model.device) for name, ids in inputs.items()}).logits[0, -1]


class Recorder:
    """Wraps a processor, and keeps each step's (ids, scores in, scores out)."""

    def __init__(self, processor):
        self.processor = processor
        self.steps = []

    def __call__(self, input_ids, scores):
        before = scores.clone()
        after = self.processor(input_ids, scores)
        assert torch.equal(scores, before), "the scores were edited in place"
        self.steps.append((input_ids.clone(), before, after.clone()))
        return after
