"""On a GPU, with random weights and made-up text, so that nothing is downloaded."""

import tempfile
from functools import partial
from itertools import islice

import made_up
import torch
from processors import boosting, overhead, word_tokenizer
from timing import now, report
from transformers import AutoModelForCausalLM, LlamaConfig, TrainerCallback

from hf_relatedness import EntityEnhancer, RecurrentSeq2SeqConfig, TrainingSettings, train_seq2seq

_STEPS, _WARM_STEPS = 220, 20


def gpu_enhancer(bench):
    """The shape of Llama 3.2 1B, with 150,000 tokens, of which each row boosts 1,000."""
    tokenizer = word_tokenizer(150_000)
    sizes = {"hidden_size": 2_048, "intermediate_size": 8_192, "num_hidden_layers": 16, "num_key_value_heads": 8}
    config = LlamaConfig(vocab_size=len(tokenizer), tie_word_embeddings=True, pad_token_id=0, eos_token_id=1, **sizes)
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    index, related = boosting(tokenizer.get_vocab(), 512, 1_000)
    report(torch.cuda.get_device_name(), f"{model.num_parameters() / 1e9:.2f}B parameters")

    def inputs_of(subjects):
        return tokenizer([f"{'so tell me what you think of it ' * 5}{word}" for word in subjects], return_tensors="pt")

    for name, cache in {"eager": {}, "static cache, compiled": {"cache_implementation": "static"}}.items():
        for size in (1, 32):
            batches = [list(related)[size * number : size * (number + 1)] for number in range(2 + 2 * bench.rounds)]
            build = partial(EntityEnhancer, index, tokenizer)
            overhead(f"Enhancer, {name}, batch {size}", model, inputs_of, build, batches, **cache)


class _Clock(TrainerCallback):
    def __init__(self):
        self.times = {}

    def on_step_end(self, args, state, control, **_):
        if state.global_step in (_WARM_STEPS, _STEPS):
            self.times[state.global_step] = now()


def gpu_training(_):
    pairs = list(islice(zip(made_up.sentences(1), made_up.sentences(2), strict=True), 150_000))
    for preset in ("aso", "akama"):
        settings, clock = TrainingSettings.from_preset(preset, max_steps=_STEPS), _Clock()
        torch.cuda.reset_peak_memory_stats()
        with tempfile.TemporaryDirectory() as folder:
            result = train_seq2seq(
                pairs, folder, RecurrentSeq2SeqConfig.from_preset(preset), settings, callbacks=[clock]
            )
        speed = (_STEPS - _WARM_STEPS) * settings.batch_size / (clock.times[_STEPS] - clock.times[_WARM_STEPS])
        memory = torch.cuda.max_memory_allocated() / 1e9
        report(
            f"Training {preset}",
            f"{speed:,.0f} pairs a second",
            f"{memory:.1f} GB",
            f"perplexity {result.perplexity:.0f}",
        )
