"""Each operation on the steering path has a kernel for a Mac's GPU, by torch's own list of them."""

from functools import cache
from pathlib import Path

import pytest
import tiny
import torch
import torchgen
import yaml
from torch.utils._python_dispatch import TorchDispatchMode

from hf_relatedness import Responder, steer

UTTERANCES = ["my laptop", "the dog is a dog", "guitar"]


@cache
def listed():
    text = (Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml").read_text()
    return {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}


def runs_on_mps(name):
    entry = listed()[name]
    keys = {key for own in entry.get("dispatch", ()) for key in own.split(", ")}
    if "MPS" in keys or any(key.startswith("Composite") for key in keys):
        return True
    return runs_on_mps(entry["structured_delegate"]) if "structured_delegate" in entry else not keys


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.name().removeprefix("aten::")
        if name in listed() and "for_cpu" not in name:  # attention picks its kernel by the device
            self.names.add(name)
        return func(*args, **kwargs or {})


def test_the_list_is_read_rightly():
    assert [runs_on_mps(name) for name in ("take", "index.Tensor", "add.Tensor")] == [False, True, True]


@pytest.mark.parametrize("takes_shortcuts", [True, False], ids=["as-on-a-cpu", "as-on-a-gpu"])
@pytest.mark.parametrize("architecture", ["llama", "t5", "recurrent"])
def test_every_operation_has_a_kernel(architecture, takes_shortcuts, monkeypatch):
    tokenizer = tiny.trained_tokenizer() if architecture == "recurrent" else tiny.bpe_tokenizer()
    model = tiny.recurrent_model(tokenizer) if architecture == "recurrent" else tiny.model_for(tokenizer, architecture)
    if architecture == "llama":
        tokenizer.chat_template = "{% for message in messages %}{{ message.content }}.{% endfor %}"
    if not takes_shortcuts:
        monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    index = tiny.pets_and_gadgets("paper")
    responder = Responder(model.cpu(), tokenizer, index, alpha=9, never=["milk"], system="", max_new_tokens=4)
    with Operations() as seen:
        for name in tiny.strategies_for(model):
            responder.changed(strategy=name).reply(UTTERANCES, seed=0)
        responder.changed(form="paper", strategy="mmi-antilm").reply(UTTERANCES)
        guided = {"guidance_scale": 2.0} if architecture == "llama" else {}
        tiny.generate(model, tokenizer, ["my dog"], steer(model, tokenizer, ["my dog"], index=index), **guided)
    assert len(seen.names) > 80
    assert sorted(name for name in seen.names if not runs_on_mps(name)) == []
