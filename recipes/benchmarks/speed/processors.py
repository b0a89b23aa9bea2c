"""What a processor adds to stock `generate()`, with its construction.

Whole runs differ from each other by more than a processor costs, so the time inside it is also clocked directly.
"""

import random
from functools import partial

import networkx as nx
import torch
from timing import in_turns, now, ratios, report, seconds, spread, usual
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import SequenceBiasLogitsProcessor, TokenizersBackend

from hf_relatedness import EntityEnhancer, MMIAntiLM, RelatednessIndex
from hf_relatedness.text import lexicon

TOKENS = 64
SEARCHES = {"greedy": {}, "top-p": {"do_sample": True, "top_p": 0.9, "top_k": 0}, "beam 5": {"num_beams": 5}}


def overhead(title, model, inputs_of, build, batches, **search):
    """The first batch warms up. `build` makes the processor for a batch of utterances."""

    def run(utterances, steered, tokens=TOKENS):
        def clocked(input_ids, scores):
            nonlocal inside
            start = now()
            scores = processor(input_ids, scores)
            inside += now() - start
            return scores

        inputs, start = inputs_of(utterances).to(model.device), now()
        processor = steered and build(utterances)
        inside = now() - start
        # A clock would make an accelerator wait, which the processor itself does not.
        processors = [clocked if model.device.type == "cpu" else processor] if steered else []
        model.generate(**inputs, logits_processor=processors, min_new_tokens=tokens, max_new_tokens=tokens, **search)
        return now() - start, inside

    run(batches[0], True, 2 if model.device.type == "cpu" else TOKENS)
    runs = in_turns(batches[1:], partial(run, steered=False), partial(run, steered=True))
    (plain, _), (whole, inside) = (zip(*own, strict=True) for own in runs)
    report(
        title,
        f"plain {usual(plain)}",
        f"whole run {spread(ratios(whole, plain, 1), '{:+.1%}')}",
        f"{'inside' if model.device.type == 'cpu' else 'construction'} {spread(ratios(inside, plain), '{:+.1%}')}",
    )


def _on_chat_model(bench, title, build, size, **search):
    model, tokenizer = bench.responder.model, bench.responder.tokenizer

    def inputs_of(utterances):
        chats = [[{"role": "user", "content": utterance}] for utterance in utterances]
        texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        return tokenizer(texts, padding=True, padding_side="left", return_tensors="pt")

    rounds = bench.few_rounds if size * search.get("num_beams", 1) > 100 else bench.rounds
    batches = [bench.unseen(size, with_relatives=True) for _ in range(1 + rounds)]
    overhead(f"{title}, batch {size}", model, inputs_of, build, batches, **search)


def enhancer(bench):
    build = partial(EntityEnhancer, bench.responder.index, bench.responder.tokenizer)
    for size in (1, 32):
        for name, search in SEARCHES.items():
            _on_chat_model(bench, f"Enhancer, {name}", build, size, **search)


def anti_lm(bench):
    for size in (1, 32):
        _on_chat_model(bench, "MMI-antiLM", lambda _: MMIAntiLM(bench.responder.model, bench.responder.tokenizer), size)


def word_tokenizer(size):
    """Of the commonest English words, one token each."""
    words = ["<pad>", "</s>", "<unk>", *filter(str.isalpha, lexicon.commonest_words("en", 2 * size))][:size]
    backend = Tokenizer(models.WordLevel({word: token for token, word in enumerate(words)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return TokenizersBackend(tokenizer_object=backend, pad_token="<pad>", eos_token="</s>", padding_side="left")


def boosting(words, subjects, count):
    """An index that relates each of some words to `count` others; and those of the first."""
    chance = random.Random(0)
    words = sorted(filter(lexicon.is_content, words))
    chance.shuffle(words)
    related = {subject: chance.sample(words[subjects:], count) for subject in words[:subjects]}
    return RelatednessIndex.from_graph(nx.Graph(related), language="en"), related


def many_words(bench):
    """The peer has one table for all rows, and the enhancer one for each."""
    tokenizers = {f"{size:,} whole words": word_tokenizer(size) for size in (50_000, 150_000)}
    for name, tokenizer in (tokenizers | {"SmolLM2's subwords": bench.responder.tokenizer}).items():
        words = tokenizer.get_vocab() if name in tokenizers else lexicon.commonest_content_words("en", 24_000)
        index, related = boosting(words, 64, 10_000)
        ours = EntityEnhancer(index, tokenizer, list(related), allow_offensive=True)
        spelled = tokenizer([f" {word}" for word in related[min(related)]], add_special_tokens=False).input_ids
        peer = SequenceBiasLogitsProcessor([[own, 2.0] for own in spelled])
        torch.manual_seed(0)
        ids, scores = torch.randint(3, len(tokenizer), (64, 20 + TOKENS)), torch.randn(64, len(tokenizer)) * 2
        steps = in_turns(range(20, 20 + TOKENS), *(partial(_step, own, ids, scores) for own in (peer, ours)))
        peers, times = (own[1:] for own in steps)
        title = f"A step with 10,000 words a row, among {name}"
        report(title, usual(times), f"SequenceBias {usual(peers)}", f"{spread(ratios(peers, times))} as fast")


def _step(processor, ids, scores, length):
    return seconds(lambda: processor(ids[:, :length], scores))
