"""Reranking and diverse groups, against plain references."""

import numpy as np
import pytest
import tiny
import torch

from hf_relatedness import EntityEnhancer, InputError, RelatednessIndex, Responder, Strategy, fast_generate
from hf_relatedness.runtimes.transformers.diverse_groups import DiverseGroups

UTTERANCES = ["my laptop", "i love the dog", "guitar and music"]
STEPS = 6


def responder(model, tokenizer, index, strategy, **settings):
    return Responder(model, tokenizer, index, strategy=strategy, max_new_tokens=STEPS, system="", **settings)


def plain_diverse_search(model, prompt, groups, beams, penalty, boosted):
    """Vijayakumar et al., algorithm 1, with eq. 10's boost of the current word. Each group's best reply."""
    running = [[(0.0, [])] for _ in range(groups)]
    finished = [[] for _ in range(groups)]
    for step in range(1, STEPS + 1):
        taken = []
        for group in range(groups):
            candidates = []
            for history, reply in running[group]:
                logits = tiny.next_logits(model, prompt, reply)
                plain, steered = logits.log_softmax(-1).tolist(), boosted(logits).log_softmax(-1).tolist()
                for token, score in enumerate(steered):
                    merit = history + score - penalty * taken.count(token)
                    candidates.append((merit, history + plain[token], [*reply, token]))
            candidates.sort(reverse=True)
            ends = [c for c in candidates[:beams] if c[2][-1] == tiny.EOS or step == STEPS]
            finished[group] += [(merit / step, reply) for merit, _, reply in ends]
            going_on = [c for c in (candidates if beams > 1 else candidates[:1]) if c[2][-1] != tiny.EOS][:beams]
            running[group] = [(history, reply) for _, history, reply in going_on]
            taken += [reply[-1] for _, reply in running[group]]
    return [max(own)[1] for own in finished]


@pytest.mark.parametrize("alpha", [0, 0.8])
@pytest.mark.parametrize(("groups", "beams"), [(4, 1), (3, 2), (2, 3)])
def test_diverse_groups_match_a_plain_search(model, words, groups, beams, alpha):
    copies = [utterance for utterance in UTTERANCES for _ in range(groups)]
    processors = [
        EntityEnhancer(tiny.pets_and_gadgets("paper"), words, copies, alpha, form="paper", model=model),
        DiverseGroups(words, groups, beams, 1.5, [tiny.EOS]),
    ]
    search = {"num_beams": beams, "early_stopping": "never"} if beams > 1 else {}
    found, again = (tiny.generate(model, words, copies, processors, max_new_tokens=STEPS, **search) for _ in range(2))
    expected = []
    for utterance in UTTERANCES:
        related = dict(tiny.pets_and_gadgets("paper").related(utterance))
        r = torch.zeros(model.config.vocab_size, device=model.device)
        for token, number in words.get_vocab().items():
            r[number] = related.get(token.lower(), 0)
        prompt = words.encode(utterance)
        expected += plain_diverse_search(model, prompt, groups, beams, 1.5, lambda o, r=r: o * (1 + alpha * r))
    assert found == again == expected
    assert len(set(map(tuple, found))) > len(UTTERANCES)


@pytest.mark.parametrize("beams", [1, 2])
def test_the_fast_loop_gives_the_same_groups(index, beams):
    tokenizer = tiny.trained_tokenizer()
    model, copies = tiny.recurrent_model(tokenizer), [utterance for utterance in UTTERANCES for _ in range(3)]
    batch = tokenizer(copies, padding=True, return_tensors="pt").to(model.device)
    processors = [
        EntityEnhancer(index, tokenizer, copies),
        DiverseGroups(tokenizer, 3, beams, 2, [tokenizer.eos_token_id]),
    ]
    settings = {"logits_processor": processors, "num_beams": beams, "max_new_tokens": 10}
    assert torch.equal(
        model.generate(**batch, **settings), model.generate(**batch, **settings, custom_generate=fast_generate)
    )


@pytest.mark.parametrize(
    "strategy", ["beam-rerank", "diverse-beam", Strategy({"do_sample": True}, rerank="pmi", samples=6)]
)
def test_the_reply_is_the_candidate_of_highest_sentence_pmi(model, words, strategy):
    random = np.random.default_rng(0)
    pairs = [[" ".join(random.choice(tiny.WORDS, 4)) for _ in range(2)] for _ in range(60)]
    index = RelatednessIndex.from_corpus(pairs, form="paper", language="en")
    ranking = responder(model, words, index, strategy, form="paper")
    found = ranking.candidates(UTTERANCES, seed=0)
    assert ranking.reply(UTTERANCES, seed=0) == [own[0] for own in found]
    for utterance, own in zip(UTTERANCES, found, strict=True):
        scores = index.score_replies([utterance] * len(own), own).tolist()
        assert len(set(own)) == len(own) > 1
        assert scores == sorted(scores, reverse=True)


def test_reranking_chooses_among_the_finished_beams(model, words, index):
    beams, reranked = (responder(model, words, index, name).candidates(UTTERANCES) for name in ("beam", "beam-rerank"))
    assert list(map(set, beams)) == list(map(set, reranked))


def test_an_index_with_no_corpus_reranks_by_its_own_scores(index):
    assert index.score_replies(["my dog", "my dog", "laptop"], ["a puppy", "", "a bone"]).tolist() == [0.5, 0, 0]


@pytest.mark.parametrize("has_own_backward_model", [False, True])
@pytest.mark.parametrize("architecture", ["llama", "t5"])
def test_mmi_bidi_weighs_both_directions(words, index, architecture, has_own_backward_model):
    model = tiny.model_for(words, architecture)
    model.generation_config.suppress_tokens = [
        tiny.PAD,
        tiny.EOS,
        tiny.UNK,
        *range(len(words), model.config.vocab_size),
    ]
    backward = tiny.model_for(words, "gpt2", seed=5) if has_own_backward_model else model
    strategy = Strategy({"num_beams": 6}, rerank="mmi-bidi", backward_weight=0.7)
    ranking = responder(model, words, index, strategy, backward=(backward, words) if has_own_backward_model else None)

    def mean(model, asked, said):
        prompt, ids = words.encode(f"A: {asked}\nB:"), words.encode(said)
        return np.mean(
            [tiny.next_logits(model, prompt, ids[:at]).log_softmax(-1)[t].item() for at, t in enumerate(ids)]
        )

    for utterance, own in zip(UTTERANCES, ranking.candidates(UTTERANCES), strict=True):
        assert len(own) == 6
        assert own == sorted(own, key=lambda r: -0.3 * mean(model, utterance, r) - 0.7 * mean(backward, r, utterance))


def test_sampling_within_a_beam_varies_with_the_seed(model, words, index):
    sampler = responder(model, words, index, "beam-sampling")
    assert sampler.strategy.beams == 3
    assert len({tuple(sampler.reply(UTTERANCES, seed=seed)) for seed in range(4)}) > 1


@pytest.mark.parametrize(
    "settings",
    [
        {"groups": 0},
        {"rerank": "best"},
        {"samples": 2},
        {"backward_weight": 2},
        {"generation": {"do_sample": True}, "groups": 2},
    ],
)
def test_strategies_that_make_no_sense_are_refused(settings):
    with pytest.raises(InputError):
        Strategy(**settings)
