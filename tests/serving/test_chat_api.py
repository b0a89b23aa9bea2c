"""The chat API, through OpenAI's own client."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import openai
import pytest
import tiny
from manual import code_of
from servers import serving

from hf_relatedness import Responder, Strategy
from hf_relatedness.serving import batcher

LONG = Strategy({"min_new_tokens": 40})


@pytest.fixture(scope="module")
def responder(index):
    base = Responder.from_pretrained(tiny.STORED / "style-1/base", index, max_new_tokens=40, dtype="float32")
    return base.changed(strategy=LONG)


@pytest.fixture(scope="module")
def url(responder):
    with serving(responder, [str(tiny.STORED / "style-1/style")]) as url:
        yield url


@pytest.fixture
def client(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0) as client:
        yield client


def ask(client, text="my dog", **options):
    return client.chat.completions.create(
        **{"model": "base", "messages": [{"role": "user", "content": text}]} | options
    )


def text_of(completion):
    if isinstance(completion, openai.Stream):
        return "".join(chunk.choices[0].delta.content or "" for chunk in completion)
    return completion.choices[0].message.content


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def held(responder, after=0):
    """Stops the model at a step, until the event is set. Yields that event, and the rows of each pass."""
    go_on, rows = threading.Event(), []

    def hold(_, inputs):
        rows.append(len(inputs[0]))
        if len(rows) > after:
            go_on.wait(30)

    with responder.model.get_input_embeddings().register_forward_pre_hook(hold):
        try:
            yield go_on, rows
        finally:
            go_on.set()


@pytest.mark.parametrize("stream", [False, True])
def test_each_model_replies_as_in_python(client, responder, stream):
    styled = responder.in_style(tiny.STORED / "style-1/style")
    expected = {"base": responder, "style": styled}
    expected |= {f"{name}:plain": own.changed(index=None) for name, own in expected.items()}
    assert [model.id for model in client.models.list()] == list(expected)
    assert client.models.retrieve("base:plain").id == "base:plain"
    replies = {name: text_of(ask(client, model=name, stream=stream)) for name in expected}
    assert replies == {name: own.reply(["my dog"])[0] for name, own in expected.items()}
    assert replies["base"] != replies["base:plain"] == text_of(ask(client, extra_body={"strength": "off"}))


def test_messages_become_turns_under_their_system_prompt(client, responder):
    said = [
        ("system", "a cat"),
        ("assistant", "it is"),
        ("user", "guitar"),
        ("user", [{"type": "text", "text": "dog"}]),
    ]
    reply = ask(client, messages=[{"role": role, "content": content} for role, content in said])
    assert text_of(reply) == responder.changed(system="a cat").reply_to_turns(["", "it is", "guitar\n\ndog"])


@pytest.mark.parametrize("model", ["base", "base:plain"])
def test_a_request_bans_its_own_words(client, model):
    usual = text_of(ask(client, model=model))
    word = max(filter(str.isalpha, usual.split()), key=len)
    assert word.lower() not in text_of(ask(client, model=model, extra_body={"never": [word.upper()]})).lower().split()
    assert text_of(ask(client, model=model)) == usual


def test_the_manuals_code_runs(url, responder, capsys):
    exec(code_of("serving.md").replace("http://127.0.0.1:7860", url), {})
    assert [capsys.readouterr().out] == responder.reply(["My laptop died again."])


def test_limits_stops_and_usage(client):
    whole, cut = text_of(ask(client)), ask(client, max_completion_tokens=3)
    assert (cut.usage.completion_tokens, cut.choices[0].finish_reason) == (3, "length")
    assert ask(client, max_tokens=10_000).usage.completion_tokens == 40
    *chunks, last = ask(client, max_tokens=3, stream=True, stream_options={"include_usage": True})
    assert (last.usage, chunks[-1].choices[0].finish_reason) == (cut.usage, "length")
    stop = whole[len(whole) // 2 :][:9]
    stopped = ask(client, stop=["never", stop])
    assert text_of(stopped) == text_of(ask(client, stop=stop, stream=True)) == whole.partition(stop)[0]
    assert stopped.choices[0].finish_reason == "stop"


def test_sampling_follows_its_seed(client):
    first, again, other = (text_of(ask(client, temperature=1.2, top_p=0.95, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert text_of(ask(client, temperature=0)) == text_of(ask(client))


def test_waiting_requests_share_a_batch_and_each_gets_the_reply_it_gets_alone(client, responder, monkeypatch):
    queued, submit = [], batcher.Batcher.submit
    monkeypatch.setattr(batcher.Batcher, "submit", lambda *given: queued.append(submit(*given)))
    texts = [f"my {word} " * (1 + place % 4) for place, word in enumerate(tiny.WORDS[11:27])]
    with held(responder) as (go_on, rows), ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda text: text_of(ask(client, text, stream="dog" in text)), texts)
        until(lambda: len(queued) == 16)
        go_on.set()
        replies = list(replies)
    assert max(rows) >= 8
    assert replies == [responder.reply([text])[0] for text in texts]


def test_a_full_queue_refuses_at_once(client, responder, monkeypatch):
    monkeypatch.setattr(batcher, "LONGEST_QUEUE", 1)
    with held(responder) as (go_on, rows), ThreadPoolExecutor(3) as pool:
        running = pool.submit(ask, client)
        until(lambda: rows)
        later = [pool.submit(ask, client) for _ in range(2)]
        until(lambda: any(future.done() for future in later))
        go_on.set()
        assert {type(future.exception()) for future in later} == {openai.RateLimitError, type(None)}
        assert text_of(running.result())


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_stops_its_generation(url, client, responder, stream):
    body = json.dumps({"messages": [{"role": "user", "content": "my dog"}], "stream": stream})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with held(responder, after=10) as (go_on, rows):
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection:
            connection.sendall((head + body).encode())
            until(lambda: len(rows) > 10)
        client.models.list()  # by its answer, the server has seen the disconnect
        time.sleep(0.1)
        go_on.set()
        ask(client, max_tokens=1)
    assert len(rows) <= 13


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"model": str(tiny.STORED / "seq2seq-1")}, 404, "this server has base, style"),
        ({"model": "distilbert/distilgpt2"}, 404, "no such model"),
        ({"messages": []}, 400, "messages"),
        ({"messages": [{"role": "assistant", "content": "a"}]}, 400, "must be the user's"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "messages.0.content: only text"),
        ({"messages": [{"role": "user", "content": "\ud800"}]}, 400, "JSON"),
        (
            {"messages": [{"role": r, "content": "a " * 999} for r in ("system", "user")], "stream": True},
            400,
            "no room",
        ),
        ({"messages": [{"role": "user", "content": "a" * 300_000}]}, 413, "262,144 bytes"),
        ({"n": 2}, 400, "n: "),
        ({"temperature": -1}, 400, "temperature"),
        ({"tools": [{"type": "function"}]}, 400, "tools: they are not supported"),
        ({"stop": [""]}, 400, "stop: give up to 16 texts"),
        ({"response_format": {"type": "json_object"}}, 400, "response_format"),
    ],
)
def test_a_bad_request_is_told_its_cause(url, client, change, status, cause):
    body = json.dumps({"messages": [{"role": "user", "content": "my dog"}]} | change).encode()
    answer = httpx.post(f"{url}/v1/chat/completions", content=iter([body]), timeout=60)  # with no stated length
    assert answer.status_code == status
    assert cause in answer.json()["error"]["message"]
    assert text_of(ask(client, max_tokens=2))


def test_a_failing_model_fails_only_its_own_batch(client, responder):
    with responder.model.model.register_forward_pre_hook(lambda *_: 1 / 0), pytest.raises(openai.InternalServerError):
        ask(client)
    assert text_of(ask(client, max_tokens=2))


def test_other_sites_and_gradios_file_routes_are_refused(url):
    def status(path="/v1/models", **headers):
        return httpx.get(url + path, headers=headers, timeout=60).status_code

    assert [status(), status(origin="http://localhost:3000"), status("/")] == [200] * 3
    assert [status(host="rebound.example"), status(origin="https://site.example"), status(origin="null")] == [403] * 3
    assert status(f"/gradio_api/file={tiny.STORED}/style-1/reply.txt") == 404
    assert httpx.post(f"{url}/gradio_api/upload", files={"files": b"a"}, timeout=60).status_code == 404


@pytest.mark.parametrize("stream", [False, True])
def test_stopping_the_server_ends_its_replies_with_an_error_and_no_traceback(responder, stream, capsys):
    with held(responder, after=10) as (go_on, rows), ThreadPoolExecutor(1) as pool, serving(responder) as url:
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0)
        reply = pool.submit(lambda: text_of(ask(client, stream=stream)))
        reply.add_done_callback(lambda _: go_on.set())
        until(lambda: len(rows) > 10)
    assert ("could not be finished" if stream else "is stopping") in str(reply.exception())
    assert len(rows) < 20
    assert "Traceback" not in capsys.readouterr().err


def test_a_key_guards_the_api_and_the_page(responder):
    with serving(responder, api_key="secret") as url:
        assert text_of(ask(openai.OpenAI(base_url=f"{url}/v1", api_key="secret"), max_tokens=2))
        with pytest.raises(openai.AuthenticationError):
            ask(openai.OpenAI(base_url=f"{url}/v1", api_key="wrong"))
        assert [
            httpx.get(url, auth=auth, timeout=60).status_code for auth in (None, ("me", "no"), ("me", "secret"))
        ] == [
            401,
            401,
            200,
        ]


def test_the_command_refuses_before_it_loads(run_beside_a_model, monkeypatch):
    assert "give --api-key" in run_beside_a_model("serve --host 0.0.0.0 --model absent")[2]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in run_beside_a_model(f"serve --port {taken.getsockname()[1]} --model absent")[2]
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert "pip install" in run_beside_a_model("serve --model absent")[2]


@pytest.mark.usefixtures("run_beside_a_model")
def test_the_command_serves_on_loopback_until_ctrl_c():
    flags = ["--model", "model", "--index", "index", "--max-new-tokens", "4", "--port", "0"]
    with subprocess.Popen([sys.executable, "-m", "hf_relatedness", "serve", *flags], stderr=subprocess.PIPE) as server:
        try:
            url = next(
                word for word in server.stderr.readline().decode().split() if word.startswith("http://127.0.0.1")
            )
            assert text_of(ask(openai.OpenAI(base_url=f"{url}/v1", api_key="any"), model="model"))
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.wait(30), server.stderr.read()) == (0, b"")
