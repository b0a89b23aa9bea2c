"""Plain LoRA fine-tuning by `StyleTrainer` and by trl's `SFTTrainer`.

Both get the same model, adapter, pairs, batch size and learning rate, and are validated by the same code. They run at
the same time, on one thread each, and are timed in CPU seconds without the validations. trl first tries a few steps
in each of its faster settings, and keeps the best.
"""

import argparse
import multiprocessing
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import PrinterCallback, TrainerCallback, TrainingArguments, set_seed

from hf_relatedness import StyleTrainer, with_lora
from hf_relatedness.base import terminal, text_tables
from hf_relatedness.data.speaker import read_speaker
from hf_relatedness.models.loading import has_bfloat16, load_generator
from hf_relatedness.style.examples import encode
from hf_relatedness.tokens.prompts import ModelTraits, Prompter

sys.path.append(str(Path(__file__).parents[2]))
from scored_styles import drawn

BATCH, RATE, LENGTH, VALIDATIONS, TRIAL_STEPS = 8, 5e-4, 48, 8, 4
HAS_BFLOAT16 = has_bfloat16(torch.device("cpu"))  # emulated, it is far slower than float32
TRL_SETTINGS = {
    "by length": {"train_sampling_strategy": "group_by_length", "bf16": False},
    "padding-free": {"padding_free": True, "bf16": False},
}
if HAS_BFLOAT16:
    TRL_SETTINGS["by length, autocast"] = TRL_SETTINGS["by length"] | {"bf16": True}
    TRL_SETTINGS["by length, bfloat16 adapter"] = TRL_SETTINGS["by length"]


class Clock(TrainerCallback):
    """`curve` is (seconds of training, validation loss)."""

    def __init__(self, validate):
        self.validate, self.seconds, self.tokens, self.curve = validate, 0.0, 0, []

    def on_train_begin(self, *_, **__):
        self.since = time.process_time()

    def on_step_end(self, args, state, control, **_):
        self.seconds += time.process_time() - self.since
        if self.validate and state.global_step * VALIDATIONS % state.max_steps < VALIDATIONS:
            self.curve.append((self.seconds, self.validate()))
        self.since = time.process_time()


def fine_tune(arguments, trl_setting=None, trial=False):
    torch.set_num_threads(1)
    terminal.quiet_libraries()
    set_seed(0)
    pairs = drawn(read_speaker(arguments.corpus).pairs, None)
    train, valid = pairs[: BATCH * TRIAL_STEPS if trial else arguments.pairs], pairs[-64:]
    base, tokenizer = load_generator(arguments.model, "cpu", "bfloat16" if HAS_BFLOAT16 else "float32")
    examples = encode(train, Prompter(ModelTraits.of(base), tokenizer, None, LENGTH), LENGTH)
    model = with_lora(base)
    with TemporaryDirectory() as folder:
        shared = {"output_dir": folder, "per_device_train_batch_size": BATCH, "learning_rate": RATE, "use_cpu": True}
        shared |= {"num_train_epochs": 1 if trial else arguments.epochs, "optim": "adamw_torch_fused"}
        shared |= {"lr_scheduler_type": "constant", "save_strategy": "no", "logging_strategy": "no"}
        shared |= {"disable_tqdm": True, "report_to": "none"}
        data = {"train_dataset": train, "eval_dataset": valid, "max_length": LENGTH}
        trainer = ours = StyleTrainer(model, TrainingArguments(**shared), processing_class=tokenizer, **data)
        if trl_setting:
            from datasets import Dataset
            from trl import SFTConfig, SFTTrainer

            if "bfloat16 adapter" in trl_setting:
                model.to(torch.bfloat16)
            rows = [{"input_ids": [*p, *r], "completion_mask": [0] * len(p) + [1] * len(r)} for p, r in examples]
            own = {"activation_checkpointing": False, "completion_only_loss": True, "max_length": None}
            config = SFTConfig(**shared, **own, **TRL_SETTINGS[trl_setting])
            trainer = SFTTrainer(model, config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)
        clock = Clock(None if trial else lambda: ours.evaluate()["eval_loss"])
        for each in (trainer, ours):
            each.remove_callback(PrinterCallback)
        trainer.add_callback(clock)
        trainer.train()
    return clock.seconds, clock.curve


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="one speaker's pairs")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--pairs", type=int, default=1_476)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--peers", type=Path, default=Path("bench/trl"), help="the folder to install trl into")
    arguments = parser.parse_args()
    if not arguments.peers.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", arguments.peers]
        subprocess.run([*install, "trl==1.21.*"], check=True)
    sys.path.append(str(arguments.peers))  # the workers inherit it
    with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
        trials = pool.starmap(fine_tune, [(arguments, setting, True) for setting in TRL_SETTINGS], chunksize=1)
        best = min(zip(trials, TRL_SETTINGS, strict=True))[1]
        print("trl's trials:", {name: round(own[0], 1) for name, own in zip(TRL_SETTINGS, trials, strict=True)})
        jobs = [pool.apply_async(fine_tune, (arguments, setting)) for setting in (best, None)]
        (peer_seconds, peer), (own_seconds, own) = (job.get() for job in jobs)

    rows = [
        [f"{n + 1}/{VALIDATIONS}", *(f"{s:.0f} s, {loss:.3f}" for s, loss in both)]
        for n, both in enumerate(zip(own, peer, strict=True))
    ]
    print(text_tables.markdown([["Steps", "StyleTrainer", f"trl, {best}"], *rows]))
    target = max(min(loss for _, loss in curve) for curve in (own, peer))
    reached = [next(seconds for seconds, loss in curve if loss <= target) for curve in (own, peer)]
    print(f"A loss of {target:.3f} after {reached[0]:.0f} s against {reached[1]:.0f} s: {reached[1] / reached[0]:.2f}×")
    print(f"All steps in {own_seconds:.0f} s against {peer_seconds:.0f} s: {peer_seconds / own_seconds:.2f}×")


if __name__ == "__main__":
    main()
