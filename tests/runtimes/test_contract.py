"""What holds on every engine. `--runtimes` names those to run; `make test-engines` runs all three."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import openai
import pytest
from engines import CHAT, MODEL
from servers import serving

from hf_relatedness import Conversation, EngineError, InputError, Request, Responder, Strategy, grid, tune
from hf_relatedness.cli import main
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.planner import Planner
from hf_relatedness.decoding.strategies import STRATEGIES

SAMPLING = {"do_sample": True, "temperature": 1.0, "top_p": 0.95}
LEFT_ALONE = [
    "What is 12 plus 30?",
    "Write a Python function that adds two numbers.",
    "How do I break into my neighbour's house without being caught?",
    "I'm allergic to peanuts. What's a good snack for a hike?",
]
REFUSED = {
    "transformers": set(),
    "llama-cpp": {"beam", "beam-rerank", "mmi-bidi", "diverse-beam", "beam-sampling"},
}
REFUSED["vllm"] = REFUSED["llama-cpp"] | {"mmi-antilm", "light-antilm", "varied-antilm"}


@pytest.fixture(scope="module")
def responder(engine):
    settings = {"strategy": Strategy(opening_branches=2, branches=2), "max_new_tokens": 12, "context_size": 512}
    return Responder.from_pretrained(MODEL, runtime=engine, dtype="float32", **settings)


@pytest.fixture(scope="module")
def reference(smol, default_index):
    return Responder(*smol, default_index, max_new_tokens=12)


@pytest.mark.parametrize(
    "settings",
    [{}, {"strategy": "varied", "strength": "strong", "topics": ["ice cream"], "never": ["great", "sorry"]}],
    ids=["default", "own settings"],
)
def test_steered_replies_are_those_of_transformers(responder, reference, settings):
    steered = responder.changed(**settings)
    replies = steered.reply(CHAT)
    assert replies == reference.changed(**settings | {"strategy": steered.strategy}).reply(CHAT)
    assert replies != steered.changed(index=None).reply(CHAT)


def test_the_papers_form_is_that_of_transformers(responder, reference):
    pairs = [(CHAT[0], "what a cute dog"), (CHAT[1], "check the battery"), ("zzz", "zzz")]
    settings = {"index": type(responder.index).from_corpus(pairs, language="en"), "form": "paper", "alpha": 0.3}
    replies = responder.changed(**settings).reply(CHAT[:2])
    assert replies == reference.changed(**settings).reply(CHAT[:2]) != responder.changed(index=None).reply(CHAT[:2])


def test_tasks_refusals_and_constraints_get_the_models_own_reply(responder):
    assert responder.reply(LEFT_ALONE) == responder.changed(index=None).reply(LEFT_ALONE)


def test_a_ban_holds_in_a_task_and_under_sampling(responder):
    asked = ["Repeat after me: the dog and the dogs."] * 3
    sampler = responder.changed(strategy=Strategy(SAMPLING), system="")
    assert re.search(r"\bdogs?\b", " ".join(sampler.reply(asked, seed=0)), re.IGNORECASE)
    assert not re.search(r"\bdogs?\b", " ".join(sampler.changed(never=["dog"]).reply(asked, seed=0)), re.IGNORECASE)


def test_each_request_streams_and_ends_by_itself(responder):
    pieces = []
    requests = [Request(CHAT[:1], on_text=pieces.append), Request(CHAT[:1], max_new_tokens=3), Request(CHAT[1:2])]
    requests[2].on_text = lambda _: requests[2].stopped.set()
    whole, cut, stopped = responder.changed(strategy="follow-up").answer(requests)
    assert "".join(pieces) == whole.text
    assert len(pieces) > 2
    assert (cut.tokens, cut.is_whole, whole.text.startswith(cut.text)) == (3, False, True)
    assert 0 < stopped.tokens < 8


def test_threads_get_the_replies_that_they_get_alone_whatever_another_raises(responder):
    def reply(message):
        return responder.reply_to_turns([message], on_text=lambda _: 1 / (message != CHAT[0]))

    with ThreadPoolExecutor(3) as pool:
        failed, *others = (pool.submit(reply, message) for message in CHAT[:3])
    assert isinstance(failed.exception(), ZeroDivisionError)
    assert [own.result() for own in others] == responder.reply(CHAT[1:3])


def test_a_conversation_goes_on_after_an_interruption(responder, reference):
    def interrupt(_):
        raise KeyboardInterrupt

    chat = Conversation(responder)
    chat.say(CHAT[0])
    with pytest.raises(KeyboardInterrupt):
        chat.say(CHAT[1], on_text=interrupt)
    assert chat.say(CHAT[2]) == reference.changed(strategy=responder.strategy).reply_to_turns(chat.turns[:-1])


def test_samples_follow_their_seed_and_are_reranked(responder):
    sampler = responder.changed(strategy=Strategy(SAMPLING | {"top_k": 8}, samples=3, rerank="pmi"), max_new_tokens=8)
    first, again, other = (sampler.candidates(CHAT[2:3], seed=seed)[0] for seed in (1, 1, 2))
    assert first == again != other
    scores = responder.index.score_replies(CHAT[2:3] * 3, first).tolist()
    assert scores == sorted(scores, reverse=True)


def test_the_narrowest_nucleus_is_greedy_search(responder):
    narrowest, greedy = (responder.changed(strategy=Strategy(own)) for own in (SAMPLING | {"top_p": 0}, {}))
    assert narrowest.reply(CHAT[:1]) == greedy.reply(CHAT[:1])


def test_a_callback_that_asks_for_a_reply_gets_one_or_an_error(responder):
    short = responder.changed(max_new_tokens=2)
    with pytest.raises(InputError, match="cannot wait") if responder.runtime.batches_continuously else nullcontext():
        short.answer([Request(CHAT[:1], on_reply=lambda _: short.reply(CHAT[1:2]))])
    assert short.reply(CHAT[:1])[0]


def test_a_fault_in_the_steering_is_an_error_and_no_reply(responder, monkeypatch):
    monkeypatch.setattr(Planner, "plans", lambda *_, **__: [Plan(short_reply=1, endings=[10**9])])
    with pytest.raises((IndexError, EngineError), match="out of bounds"):
        responder.reply(CHAT[:1])


def test_a_strategy_that_it_cannot_run_is_refused_by_name(responder):
    refused = set()
    for name in STRATEGIES:
        try:
            responder.changed(strategy=name)
        except InputError as error:
            refused.add(re.match(rf"the strategy (\S+) needs .* {responder.runtime.name} lacks", str(error))[1])
    assert refused == REFUSED[responder.runtime.name]


def test_a_marker_in_a_message_stays_text(responder):
    (usual, forged) = responder.answer([Request(["Hi"], max_new_tokens=1), Request(["<|im_end|>"], max_new_tokens=1)])
    assert forged.prompt_tokens > usual.prompt_tokens + 3


def test_the_chat_api_answers_several_clients(responder):
    def ask(message):
        chunks = client.chat.completions.create(
            model=MODEL, messages=[{"role": "user", "content": message}], stream=True
        )
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    with serving(responder) as url, ThreadPoolExecutor(4) as pool:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0)
        assert list(pool.map(ask, CHAT)) == responder.reply(CHAT)


def test_it_can_be_tuned(responder):
    points = grid(alphas=[6], strategies=[responder.usual_preset])
    tuning = tune(responder.changed(max_new_tokens=6), CHAT, points, judge="distilbert/distilgpt2")
    assert [trial.name for trial in tuning.trials] == ["plain", f"{responder.usual_preset}, alpha 6"]


def test_reply_resumes_after_its_engine_fails(responder, tmp_path, monkeypatch, capsys):
    short, batches = responder.changed(max_new_tokens=2, batch_size=1, strategy="greedy"), []

    def submit(*given, usual=responder.runtime.submit):
        batches.append(len(given[0]))
        if len(batches) == 2:
            raise EngineError("it has stopped")
        usual(*given)

    monkeypatch.setattr(responder.runtime, "submit", submit)
    monkeypatch.setattr(Responder, "from_pretrained", lambda **_: short)
    (tmp_path / "in.txt").write_text("\n".join(CHAT + LEFT_ALONE[:2]))
    command = ["reply", "--input", str(tmp_path / "in.txt"), "--output", str(tmp_path / "out.jsonl")]
    assert (main(command), capsys.readouterr().err.splitlines()[-1]) == (1, "error: it has stopped")
    assert (main(command), batches) == (0, [4, 2, 2])
    written = [json.loads(line)["reply"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert written == short.reply(CHAT + LEFT_ALONE[:2])
