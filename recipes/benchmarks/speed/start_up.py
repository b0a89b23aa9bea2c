"""From the start of a process to its exit, with everything already downloaded and built."""

import sys

from timing import COMMAND, in_turns, process, ratios, report, spread, usual

from hf_relatedness.base.defaults import SMALL_MODEL

_RESPONDER = "from hf_relatedness import Responder; Responder.from_pretrained()"
_LOAD = f"""
from transformers import AutoModelForCausalLM, AutoTokenizer
model = AutoModelForCausalLM.from_pretrained({SMALL_MODEL!r}, dtype="float32")
tokenizer = AutoTokenizer.from_pretrained({SMALL_MODEL!r})
"""
_FIRST_TOKEN = """
chat = [{"role": "user", "content": "My laptop died again."}]
model.generate(**tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt"), max_new_tokens=1)
"""


def start_up(bench):
    reply = [COMMAND, "reply", "My laptop died again.", "--max-new-tokens", 1]
    process(*reply)
    for title, ours, peer in (
        ("--help, against importing torch", [COMMAND, "--help"], "import torch"),
        ("Responder.from_pretrained(), against loading the model", _python(_RESPONDER), _LOAD),
        ("`reply` of one token, against loading the model for one", reply, _LOAD + _FIRST_TOKEN),
    ):
        rivals = (lambda _, command=command: process(*command)[0] for command in (ours, _python(peer)))
        times, peers = in_turns(range(bench.rounds), *rivals)
        report(title, usual(times), f"{spread(ratios(times, peers))} the time")


def _python(code):
    return [sys.executable, "-c", code]
