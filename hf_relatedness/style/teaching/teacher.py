"""A larger model that does small tasks. Each answer goes to disk as it comes, so a stopped run loses none."""

import hashlib
import json
import sys
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from tqdm.auto import tqdm

from hf_relatedness.base.defaults import TEACHER
from hf_relatedness.data.json_values import parse
from hf_relatedness.decoding.strategies import Strategy
from hf_relatedness.models.loading import has_bfloat16, launched_device
from hf_relatedness.models.upcast_linear import compute_in_float32
from hf_relatedness.replying.request import Reply, Request
from hf_relatedness.replying.responder import Responder
from hf_relatedness.runtimes.loading import has_engine
from hf_relatedness.style.teaching.wording import Task
from hf_relatedness.text.chats import Chat

_SAMPLING = Strategy({"do_sample": True, "temperature": 0.6, "top_k": 40})
_TOKENS = {"en": 64, "ja": 96}


def default_teacher() -> str:
    return f"{TEACHER}:Q4_K_M" if launched_device().type == "cpu" and has_engine("llama-cpp") else TEACHER


class Teacher:
    """The model is loaded only if an answer is not in `notebook`."""

    def __init__(self, name: str, language: str, notebook: Path, seed: int, trust_remote_code: bool = False) -> None:
        self._name, self._language, self._notebook, self._seed = name, language, notebook, seed
        self._trust_remote_code = trust_remote_code
        rows = notebook.read_text(encoding="ascii").split("\n") if notebook.exists() else []
        self._answers: dict[str, str] = dict(filter(None, map(parse, rows)))  # a kill may have cut a row short

    def ask(self, title: str, task: Task, texts: Sequence[str], attempt: int = 0) -> list[str]:
        """An answer to each text, which is empty if it did not end in time. From `attempt` 1, answers are sampled."""
        shown = [turn for example in task.examples for turn in example]
        chats = [Chat([*shown, text], task.system) for text in texts]
        keys = [
            hashlib.sha256(json.dumps([self._name, self._seed, attempt, chat]).encode()).hexdigest() for chat in chats
        ]
        if new := {key: chat for key, chat in zip(keys, chats, strict=True) if key not in self._answers}:
            responder = self._responder.changed(strategy=_SAMPLING if attempt else "greedy")
            total, seconds = len(set(keys)), 0.2 if sys.stderr.isatty() else 60  # a log file wants few lines
            with tqdm(desc=title, total=total, initial=total - len(new), mininterval=seconds, smoothing=0) as bar:
                requests = [Request(chat, on_reply=partial(self._note, key, bar)) for key, chat in new.items()]
                responder.answer(requests, seed=self._seed + attempt)
        return [self._answers[key] for key in keys]

    def _note(self, key: str, bar: "tqdm[None]", reply: Reply) -> None:
        self._answers[key] = reply.text * reply.is_whole
        with self._notebook.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([key, self._answers[key]]))
        bar.update()

    @cached_property
    def _responder(self) -> Responder:
        device = launched_device()
        responder = Responder.from_pretrained(
            self._name,
            plain=True,
            device=device,
            dtype="auto" if device.type == "cpu" else None,
            max_new_tokens=_TOKENS[self._language],
            trust_remote_code=self._trust_remote_code,
        )
        if responder.runtime.name == "transformers" and device.type == "cpu" and not has_bfloat16(device):
            compute_in_float32(responder.model)
        return responder
