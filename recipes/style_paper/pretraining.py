"""The two models of the paper that are trained from scratch: Base, and Mixed for each style."""

from transformers import AutoTokenizer

from hf_relatedness import RecurrentSeq2SeqConfig, TrainingSettings, swap_words, train_seq2seq
from hf_relatedness.data.dialogue import read_pairs

WORDS = 25_000  # N_p, and four special tokens
SWAPPED = 500  # N_s


def part(folder, name):
    (path,) = folder.glob(f"{name}*")
    return path


def base(arguments):
    return _trained(arguments, "base", read_pairs(part(arguments.corpus, "train")))


def mixed(arguments, style):
    """On both corpora together, with the swapped vocabulary."""
    own = list(read_pairs(part(style, "train")))
    texts = [text for pair in own for text in pair]
    tokenizer, _ = swap_words(None, AutoTokenizer.from_pretrained(base(arguments)), texts, SWAPPED)
    return _trained(arguments, f"mixed-{style.name}", [*read_pairs(part(arguments.corpus, "train")), *own], tokenizer)


def _trained(arguments, name, pairs, tokenizer=None):
    output = arguments.work / name
    if not (output / "config.json").exists():
        config, settings = RecurrentSeq2SeqConfig(vocab_size=WORDS + 4), TrainingSettings(epochs=arguments.epochs)
        train_seq2seq(pairs, output, config, settings, valid=part(arguments.corpus, "valid"), tokenizer=tokenizer)
    return output
