"""llama.cpp and vLLM, steered and plain, beside Ollama: all through OpenAI's API, on the same weights.

Run it in the environment of `make test-engines`, with Ollama on the PATH.
"""

import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
from timing import COMMAND, in_turns, now, ratios, report, spread

from hf_relatedness import Responder, export_gguf
from hf_relatedness.base.defaults import DEFAULT_CONTEXT_SIZE
from hf_relatedness.tokens.prompts import DEFAULT_SYSTEM

TOKENS = 64
REQUESTS = {1: 12, 16: 48}  # in a round, by the number of clients


@contextmanager
def _served(command, **variables):
    """PORT in the command or a variable is a free one. Yields the URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    variables = os.environ | {name: value.replace("PORT", port) for name, value in variables.items()}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(part).replace("PORT", port) for part in command], env=variables, **quiet) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.HTTPError):
                    httpx.get(f"http://127.0.0.1:{port}/v1/models").raise_for_status()
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def _tokens_a_second(url, model, more, clients, utterances):
    """Of the replies, over the whole time: reading the prompts and planning count."""

    def ask(utterance):
        messages = [{"role": "system", "content": DEFAULT_SYSTEM}, {"role": "user", "content": utterance}]
        body = {"model": model, "messages": messages, "temperature": 0, "max_tokens": TOKENS, **more}
        return client.post(f"{url}/v1/chat/completions", json=body).raise_for_status().json()["usage"]

    with httpx.Client(timeout=600) as client, ThreadPoolExecutor(clients) as pool:
        start = now()
        return sum(usage["completion_tokens"] for usage in pool.map(ask, utterances)) / (now() - start)


def _compare(bench, rivals, pairs):
    for rival in rivals.values():
        _tokens_a_second(*rival, 2, bench.unseen(4))
    for clients, count in REQUESTS.items():
        rounds = [bench.unseen(count) for _ in range(bench.rounds)]
        runs = in_turns(rounds, *(partial(_tokens_a_second, *rival, clients) for rival in rivals.values()))
        speeds = dict(zip(rivals, runs, strict=True))
        report(f"{clients} at once", *(f"{name} {statistics.median(own):.1f}" for name, own in speeds.items()))
        for above, below in pairs:
            report(f"  {above} / {below}", spread(ratios(speeds[above], speeds[below])))


def _ours(stack, model, *flags):
    url = stack.enter_context(_served([COMMAND, "serve", "--model", model, "--port", "PORT", *flags]))
    name = httpx.get(f"{url}/v1/models").json()["data"][0]["id"]
    return (url, name, {}), (url, f"{name}:plain", {})


def _exported(bench):
    return bench.kept(f"{bench.model.rpartition('/')[2]}-{bench.quantize}", partial(_export, bench))


def _export(bench, folder):
    export_gguf(folder, bench.model, quantize=bench.quantize)
    return folder


def _ollama(stack, bench, clients=16, context=512):
    """With a sequence for each client, where by default it has one."""
    variables = {
        "OLLAMA_HOST": "127.0.0.1:PORT",
        "OLLAMA_NUM_PARALLEL": str(clients),
        "OLLAMA_CONTEXT_LENGTH": str(context),
    }
    variables |= {"HOME": str(bench.work), "OLLAMA_NO_CLOUD": "1", "OLLAMA_KEEP_ALIVE": "1h"}
    url = stack.enter_context(_served(["ollama", "serve"], **variables))
    command = ["ollama", "create", "peer", "-f", _exported(bench) / "Modelfile"]
    subprocess.run(command, env=os.environ | {"OLLAMA_HOST": url}, check=True, capture_output=True)
    return url, "peer", {}


def llama_cpp(bench):
    with ExitStack() as stack:
        steered, plain = _ours(
            stack, _exported(bench), "--strategy", "light-antilm"
        )  # a choice writes more than it shows
        rivals = {"steered": steered, "plain": plain, "Ollama": _ollama(stack, bench)}
        _compare(bench, rivals, [("steered", "plain"), ("steered", "Ollama")])


def _waits(url, model, more, utterance):
    """Seconds to a streamed reply's first word and to its end; and its words."""
    body = {"model": model, "messages": [{"role": "user", "content": utterance}], "stream": True, **more}
    with httpx.Client(timeout=600) as client:
        start, first, text = now(), None, ""
        with client.stream(
            "POST", f"{url}/v1/chat/completions", json=body | {"temperature": 0, "max_tokens": TOKENS}
        ) as answer:
            for line in answer.raise_for_status().iter_lines():
                choices = json.loads(line[5:])["choices"] if line.startswith("data: {") else []
                text += "".join(choice["delta"].get("content") or "" for choice in choices)
                first = first or (text.strip() and now() - start)
        return first or 0, now() - start, len(text.split())


def _peak_memory(word):
    """GB, of the child processes whose command holds `word`; on Linux."""
    children = [own for own in psutil.Process().children(recursive=True) if word in own.cmdline()[0] + own.cmdline()[1]]
    peaks = [re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{own.pid}/status").read_text())[1] for own in children]
    return f"{sum(map(int, peaks)) * 1024 / 1e9:.2f} GB"


def strengths(bench):
    """What one user waits for at each strength, beside the plain model in Ollama."""
    with ExitStack() as stack:
        (url, name, _), _ = _ours(stack, _exported(bench))
        peer = partial(_waits, *_ollama(stack, bench, 1, DEFAULT_CONTEXT_SIZE))
        peer("Hello.")  # it loads the model
        for strength in ("light", "normal", "strong"):  # each with utterances of its own, which no cache holds
            ours = partial(_waits, url, name, {"strength": strength})
            own, other = np.array(in_turns(bench.unseen(12 * bench.rounds), ours, peer)).mean(1)
            names = ("first word", "whole reply", "words")
            report(
                strength,
                *(f"{n} {a:.2f} against {b:.2f}: {a / b:.2f}×" for n, a, b in zip(names, own, other, strict=True)),
            )
        report("Peak memory", f"ours {_peak_memory(COMMAND.name)}", f"Ollama {_peak_memory('ollama')}")


def vllm(bench):
    """A stock server."""
    command = [sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--model", bench.model, "--enforce-eager"]
    command += ["--host", "127.0.0.1", "--port", "PORT", "--max-model-len", "512", "--dtype", bench.dtype]
    variables = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
    with ExitStack() as stack:
        url = stack.enter_context(_served(command, **variables))
        rivals = {
            "steered": (url, bench.model, {"vllm_xargs": {"relatedness": "normal"}}),
            "plain": (url, bench.model, {}),
        }
        _compare(bench, rivals | {"Ollama": _ollama(stack, bench)}, [("steered", "plain"), ("steered", "Ollama")])


def agreement(bench):
    """Steered replies in float32, against those of transformers under the same strategy."""
    utterances, options = bench.unseen(100), {"dtype": "float32", "max_new_tokens": TOKENS}
    reference = Responder.from_pretrained(bench.model, **options)
    for runtime in ("llama-cpp", "vllm"):
        own = Responder.from_pretrained(bench.model, runtime=runtime, **options)
        found, expected = own.reply(utterances), reference.changed(strategy=own.strategy).reply(utterances)
        report(f"{runtime}, {own.usual_preset}", f"{sum(map(str.__eq__, found, expected))} of {len(found)} equal")
        for pair in zip(found, expected, strict=True):
            if pair[0] != pair[1]:
                report("  differs", *map(repr, pair))
