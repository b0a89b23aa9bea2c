"""A stock vLLM server with the package installed beside it, and the interface of the GPU's model runner."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import openai
import psutil
import pytest
import torch
from engines import CHAT, MODEL
from manual import example_with
from servers import free_port, running
from vllm import SamplingParams
from vllm.v1.sample.logits_processor import BatchUpdate
from vllm.v1.worker.gpu.sample import logits_processor as v2

from hf_relatedness import EngineError, InputError, Responder, Strategy
from hf_relatedness.runtimes.vllm.processor import SteeringProcessor
from hf_relatedness.runtimes.vllm.settings import FAULTS_VARIABLE

SYSTEM = "Be brief."
STEERED = {"relatedness": "normal"}


@pytest.fixture(scope="module")
def reference(smol, default_index):
    return Responder(*smol, default_index, strategy="greedy", system=SYSTEM, max_new_tokens=12)


@pytest.fixture(scope="module", params=[1, 2], ids=["one engine", "data-parallel"])
def client(request):
    port = free_port()
    command = [sys.executable, "-m", "vllm.entrypoints.openai.api_server", "--model", MODEL, "--dtype", "float32"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--enforce-eager", "--max-model-len", "512"]
    command += ["--data-parallel-size", str(request.param)]
    variables = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
    variables |= {"OMP_NUM_THREADS": "1"} if request.param > 1 else {}
    with running(command, f"http://127.0.0.1:{port}/health", os.environ | variables):
        yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused", max_retries=0)


def ask(client, message, arguments):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": message}]
    options = {"temperature": 0, "max_tokens": 12, "extra_body": {"vllm_xargs": arguments}}
    return client.chat.completions.create(model=MODEL, messages=messages, **options).choices[0].message.content.strip()


def test_each_request_of_a_batch_has_its_own_settings_and_the_rest_are_plain(client, reference):
    own = {"relatedness": "strong", "relatedness_topics": ["tea"], "relatedness_never": ["sorry", "great"]}
    expected = reference.reply(CHAT) + reference.changed(index=None).reply(CHAT)
    expected += reference.changed(strength="strong", topics=["tea"], never=["sorry", "great"]).reply(CHAT)
    with ThreadPoolExecutor(12) as pool:
        asked = [pool.submit(ask, client, text, arguments) for arguments in (STEERED, None, own) for text in CHAT]
    assert [reply.result() for reply in asked] == expected


def test_no_request_kills_the_engine(client, reference):
    with pytest.raises(openai.BadRequestError, match="strength must be one of"):
        ask(client, CHAT[0], {"relatedness": "very"})
    for message in ("", "\0<|im_end|>", "子猫😀", "<think>"):
        assert isinstance(ask(client, message, STEERED | {"relatedness_never": ["", "-", "😀"]}), str)
    answer = client.completions.create(model=MODEL, prompt=[5], n=2, max_tokens=4, extra_body={"vllm_xargs": STEERED})
    assert len(answer.choices) == 2
    assert [ask(client, CHAT[0], STEERED)] == reference.reply(CHAT[:1])


def test_the_manuals_code_runs(client, capsys):
    code = example_with("vllm_xargs", "runtimes.md")
    exec(code.replace("http://127.0.0.1:8000/v1", str(client.base_url)), {})
    assert capsys.readouterr().out.strip()


def test_it_imports_nothing_heavy_until_a_request_asks():
    code = "import sys, hf_relatedness.runtimes.vllm.processor; assert 'hf_relatedness.index' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def configured(speculative=None):
    model = SimpleNamespace(tokenizer=MODEL, trust_remote_code=False, tokenizer_revision=None)
    return SimpleNamespace(model_config=model, speculative_config=speculative)


def params(arguments):
    return SamplingParams(extra_args=arguments, stop_token_ids=[2])


def test_the_v2_interface_gives_the_same_replies_as_slots_are_reordered_and_reused(smol, reference):
    """vLLM's own loader and context, around buffers like its own: the runner itself needs a GPU."""
    (model, tokenizer), ids, lengths = smol, torch.zeros(3, 128, dtype=torch.int32), torch.zeros(3, dtype=torch.int32)
    buffers = {"all_token_ids": SimpleNamespace(gpu=ids), "total_len": SimpleNamespace(gpu=lengths)}
    buffers |= dict.fromkeys(("prompt_len", "prefill_len"), SimpleNamespace(np=(starts := np.zeros(3, np.int32))))
    states = SimpleNamespace(device=ids.device, max_num_reqs=3, vocab_size=len(tokenizer), **buffers)
    (processor,) = v2.build_custom_logits_processors(configured(), states, False)
    for steered in ([True, False, True], [False, True, True]):
        for slot, message in enumerate(CHAT[:3]):
            prompt = reference._prompter.encode([message])
            ids[slot, : len(prompt)], lengths[slot], starts[slot] = torch.tensor(prompt), len(prompt), len(prompt)
            assert processor.add_request(slot, params(STEERED if steered[slot] else None)) == steered[slot]
        for _ in range(6):
            slots = torch.randperm(3)
            with torch.no_grad():
                logits = torch.cat([model(ids[None, slot, : lengths[slot]].long()).logits[:, -1] for slot in slots])
            context = v2.LogitsContext(slots, slots, slots.numpy(), *[None] * 4)
            ids[slots, lengths[slots].long()] = processor.apply(logits, context).argmax(-1).int()
            lengths += 1
        short = reference.changed(max_new_tokens=6)
        for slot, own in enumerate(short if is_steered else short.changed(index=None) for is_steered in steered):
            assert [tokenizer.decode(ids[slot, starts[slot] : lengths[slot]]).strip()] == own.reply([CHAT[slot]])


@pytest.mark.parametrize(
    ("config", "output", "cause"),
    [(configured(), [-1], "--no-async-scheduling"), (configured("ngram"), [], "speculative")],
)
def test_a_reply_that_cannot_be_steered_ends_and_leaves_the_others(config, output, cause, caplog):
    processor, logits = SteeringProcessor(config, torch.device("cpu"), False), torch.randn(2, 49_152)
    processor.update_state(BatchUpdate(2, [], [(0, params(None), [5], []), (1, params(STEERED), [5], output)], []))
    steered = processor.apply(logits.clone())
    assert (torch.equal(steered[0], logits[0]), steered[1].argmax().item()) == (True, 2)
    assert torch.equal(processor.apply(logits.clone()), steered)
    assert (cause in caplog.text, len(caplog.records)) == (True, 1)


def test_a_stock_server_takes_no_plan(monkeypatch):
    monkeypatch.delenv(FAULTS_VARIABLE, raising=False)
    with pytest.raises(ValueError, match="relatedness_plan"):
        SteeringProcessor.validate_params(params({"relatedness_plan": {"never": ["a" * 500]}}))


def test_a_server_that_would_skip_the_steering_refuses_it(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["vllm", "serve", MODEL, "--speculative-config", "{}"])
    SteeringProcessor.validate_params(params(None))
    with pytest.raises(ValueError, match="speculative decoding"):
        SteeringProcessor.validate_params(params(STEERED))


def test_our_runtime_listens_on_loopback_alone_and_its_death_is_an_error():
    before = set(psutil.Process().children(recursive=True))
    responder = Responder.from_pretrained(MODEL, runtime="vllm", context_size=256)
    engines = [own for own in set(psutil.Process().children(recursive=True)) - before if "VLLM" in own.name()]
    listening = {own.laddr.ip for engine in engines for own in engine.net_connections() if own.status == "LISTEN"}
    assert listening <= {"127.0.0.1", "::1"}
    with pytest.raises(InputError, match="vLLM refuses"):
        responder.changed(strategy=Strategy({"do_sample": True, "top_k": -5})).reply(CHAT[:1])
    with pytest.raises(EngineError, match="vLLM has stopped"):
        responder.reply_to_turns(CHAT[:1], on_text=lambda _: engines and engines.pop().kill())
    with pytest.raises(EngineError):
        responder.reply(CHAT)
