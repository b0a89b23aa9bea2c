"""`hf-relatedness serve`, under OpenAI's own client."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from timing import COMMAND, in_turns, now, ratios, report, spread

CLIENTS, REQUESTS, PARTS = 16, 200, 2


@contextmanager
def _served(model):
    import openai

    command = [COMMAND, "serve", "--model", model, "--port", "0", "--max-new-tokens", "64", "--dtype", "float32"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http\S+/v1", line)))
            yield openai.OpenAI(base_url=url, api_key="none", max_retries=0), Path(f"/proc/{server.pid}/status")
        finally:
            server.terminate()


def serve(bench):
    """Every other request is streamed. Memory is read after each tenth of the concurrent ones (on Linux)."""
    memory = []
    with _served(bench.model) as (client, status):

        def ask(number, utterance, clients):
            messages, stream = [{"role": "user", "content": utterance}], number % 2 == 1
            answer = client.chat.completions.create(model=bench.model, messages=messages, stream=stream)
            text = (
                "".join(c.choices[0].delta.content or "" for c in answer)
                if stream
                else answer.choices[0].message.content
            )
            if clients > 1 and number % (REQUESTS // 10) == REQUESTS // 10 - 1:
                memory.append(int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) * 1024 / 1e9)
            return text

        def load(utterances, clients):
            start = now()
            with ThreadPoolExecutor(clients) as pool:
                replies = list(pool.map(lambda numbered: ask(*numbered, clients), enumerate(utterances)))
            return now() - start, replies

        parts = [bench.unseen(REQUESTS // PARTS) for _ in range(PARTS)]
        runs = in_turns(parts, lambda part: load(part, 1), lambda part: load(part, CLIENTS))
    (alone, expected), (together, found) = (zip(*own, strict=True) for own in runs)
    same = sum(a == b for one, other in zip(expected, found, strict=True) for a, b in zip(one, other, strict=True))
    report(
        f"{REQUESTS} requests from {CLIENTS} clients",
        f"{sum(together):.0f} s",
        f"one at a time {sum(alone):.0f} s",
        spread(ratios(alone, together)),
        f"{same} replies the same",
        f"GB: {' '.join(f'{size:.2f}' for size in memory)}",
    )
