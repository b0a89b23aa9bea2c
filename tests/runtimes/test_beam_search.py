"""Stock beam search with the enhancer, against a plain search of eq. 10."""

import pytest
import tiny
import torch
from tiny import EOS, next_logits

from hf_relatedness import EntityEnhancer, MMIAntiLM, RelatednessIndex, RepetitionSuppressor

PAIRS = [("laptop", "computer screen"), ("laptop", "screen"), ("dog", "puppy bone"), ("dog cat", "bone milk")]
PAIRS += [("guitar", "song music")] * 3 + [("the", "it")] * 9
UTTERANCES = ["my laptop", "the dog and a cat", "guitar"]
BEAMS, LENGTH = 3, 6


def search(plain, enhanced, carry_boost=False):
    """(score, tokens) of the best finished replies. The two functions map a reply so far to the next logits."""
    running, finished = [(0.0, [])], []
    for length in range(1, LENGTH + 1):
        candidates = []
        for history, reply in running:
            own, boosted = plain(reply).log_softmax(-1).tolist(), enhanced(reply).log_softmax(-1).tolist()
            kept = boosted if carry_boost else own
            candidates += [(history + boosted[t], history + kept[t], [*reply, t]) for t in range(len(own))]
        candidates.sort(reverse=True)
        ended = [(score, reply) for score, _, reply in candidates[:BEAMS] if reply[-1] == EOS or length == LENGTH]
        finished += [(score / length, reply) for score, reply in ended]
        running = [(history, reply) for _, history, reply in candidates if reply[-1] != EOS][:BEAMS]
    return sorted(finished, reverse=True)[:BEAMS]


def stock(model, tokenizer, processors):
    batch = tokenizer(UTTERANCES, padding=True, return_tensors="pt").to(model.device)
    output = model.generate(
        **batch,
        logits_processor=processors,
        num_beams=BEAMS,
        num_return_sequences=BEAMS,
        max_new_tokens=LENGTH,
        early_stopping="never",
        return_dict_in_generate=True,
        output_scores=True,
    )
    rows = output.sequences[:, 1 if model.config.is_encoder_decoder else batch.input_ids.shape[1] :].tolist()
    replies = [row[: row.index(EOS) + 1] if EOS in row else row for row in rows]
    return [
        (pytest.approx(score, abs=1e-4), reply)
        for score, reply in zip(output.sequences_scores.tolist(), replies, strict=True)
    ]


def relatedness(index, tokenizer, utterance, like):
    scores = dict(index.related(utterance, None))
    r = torch.zeros_like(like)
    for token, number in tokenizer.vocab.items():
        r[number] = scores.get(token.lower(), 0)
    return r


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("form", ["default", "paper"])
def test_eq_10(words, form, architecture, seed):
    model = tiny.model_for(words, architecture, seed)
    index = RelatednessIndex.from_corpus(PAIRS, form="paper")
    alpha = 0.5 if form == "paper" else 4.0

    def reference(utterance, **how):
        def plain(reply):
            return next_logits(model, words.encode(utterance), reply)

        def enhanced(reply):
            logits = plain(reply)
            if form == "paper":
                return (1 + alpha * relatedness(index, words, utterance, logits)) * logits
            one_step = EntityEnhancer(index, words, [utterance], alpha, prompt_length=1)
            return one_step(torch.tensor([[0, *reply]], device=model.device), logits[None])[0]

        return search(plain, enhanced, **how)

    found = stock(model, words, [EntityEnhancer(index, words, UTTERANCES, alpha, form=form, model=model)])
    assert found == [best for utterance in UTTERANCES for best in reference(utterance)]
    assert found != [best for utterance in UTTERANCES for best in reference(utterance, carry_boost=True)]


def test_the_three_paper_forms_compose_on_raw_logits(words):
    """EE(RS(O − λU)): the anti-LM and the suppressor count in a beam's history, and the boost does not."""
    model = tiny.model_for(words)
    index = RelatednessIndex.from_corpus(PAIRS, form="paper")

    def reference(utterance):
        def plain(reply):
            logits = next_logits(model, words.encode(utterance), reply)
            if len(reply) < 2:
                logits = logits - 0.6 * next_logits(model, [EOS], reply)
            return logits / (1 + torch.tensor([reply.count(token) for token in range(len(logits))]).to(logits))

        return search(
            plain, lambda reply: (1 + 0.5 * relatedness(index, words, utterance, plain(reply))) * plain(reply)
        )

    processors = [
        MMIAntiLM(model, words, 0.6, 2, form="paper"),
        RepetitionSuppressor(words, form="paper", model=model),
        EntityEnhancer(index, words, UTTERANCES, 0.5, form="paper", model=model),
    ]
    assert stock(model, words, processors) == [best for utterance in UTTERANCES for best in reference(utterance)]
