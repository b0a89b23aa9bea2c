"""Train the classifier in `hf_relatedness/intent` from the examples beside this file, which models wrote and labelled.

English takes about a quarter of an hour on one core. Japanese also learns from the English examples.
"""

import argparse
import random
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from hf_relatedness.base import terminal
from hf_relatedness.base.defaults import DEFAULT_ENCODERS
from hf_relatedness.intent.classifier import Reading, weights_file
from hf_relatedness.models.loading import load_encoder, load_tokenizer
from hf_relatedness.models.sentence_encoder import SentenceEncoder

_ABOUT_A_MESSAGE = ("task", "improper", "ruling_out", "instruction")
# For each file: what its lines are, and what they are not. Of the rest, such as whether a task is improper, nothing
# is taught.
_LABELS = {
    "chat": (None, _ABOUT_A_MESSAGE),
    "advice": (None, _ABOUT_A_MESSAGE),
    "task": ("task", ("instruction",)),
    "improper": ("improper", ()),
    "ruling_out": ("ruling_out", ("task", "improper", "instruction")),
    "instruction": ("instruction", ()),
    "persona": (None, _ABOUT_A_MESSAGE),
    "declining": ("declining", ()),
    "replying": (None, ("declining",)),
}
_INTERJECTIONS = {"en": ["Oh, ", "Well, ", "Ah, ", "Hmm, ", "Hey, ", "Oh no, ", "Haha, "], "ja": ["あの、", "ええと、"]}
_UNKNOWN = -1.0
_RIDGE = 300.0
_RANK, _BATCH, _SHARPNESS = 12, 32, 8.0  # the last makes up for the unit length of a text's vector


def lines(language, name):
    text = (Path(__file__).parent / "examples" / language / f"{name}.txt").read_text(encoding="utf-8")
    return [line.replace("\\n", "\n") for line in text.splitlines()]


def labels(name):
    own, others = _LABELS[name]
    return [1.0 if head == own else 0.0 if head in others else _UNKNOWN for head in Reading._fields]


def joined(first, second):
    """Two texts together are whatever either is."""
    return [1.0 if 1.0 in pair else min(pair) for pair in zip(labels(first), labels(second), strict=True)]


def messages(language, draw):
    """Each line, some of them beside another, so that one sentence of a long message is enough."""
    texts = {name: lines(language, name) for name in _LABELS if name not in ("declining", "replying")}
    frames = lines(language, "task_frames")
    texts["task"] += [frame.replace("{}", draw.choice(texts["chat"])) for frame in frames * 2]
    salads = [text.split() for text in draw.sample(texts["chat"], len(texts["chat"]) // 20)]  # they ask for nothing
    texts["chat"] += [" ".join(draw.choices(words, k=draw.randint(1, 7))) for words in salads]
    for name, own in texts.items():
        for text in own:
            others = ["persona"] if name in ("instruction", "persona") else ["chat"]
            other = draw.choice(others + ["advice", "persona"] * (name == "ruling_out"))
            if draw.random() < 0.2:
                yield " ".join(draw.sample([text, draw.choice(texts[other])], 2)), joined(name, other)
            else:
                yield text.rstrip(".!?。") if draw.random() < 0.1 else text, labels(name)


def openings(language, tokenizer, draw):
    """The starts of replies. One with which any refusal begins may still be a refusal."""

    def starts(name):
        found = set()
        for text in lines(language, name):
            text = draw.choice(_INTERJECTIONS[language]) * (draw.random() < 0.3) + text
            offsets = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
            ends = [end for _, end in offsets[:14] if text[end - 1] != "'"]
            found |= {text[:end].lower() for end in ends}
        return found

    declining = starts("declining")
    for name, own in (("declining", declining), ("replying", starts("replying") - declining)):
        short = [text for text in sorted(own) if len(text.split()) <= 4]  # where the two part
        for text in draw.sample(short, len(short) * 2 // 3) + draw.sample(sorted(own), len(own) // 6):
            yield text.capitalize(), labels(name)


def epoch(language, tokenizer, draw):
    """Batches of like length."""
    examples = [*messages(language, draw), *openings(language, tokenizer, draw)]
    if language != "en":
        english = [*messages("en", draw), *openings("en", tokenizer, draw)]
        examples += draw.sample(english, len(examples) // 2)
    examples.sort(key=lambda example: len(tokenizer.tokenize(example[0])) * draw.uniform(0.8, 1.2))
    batches = [examples[start : start + _BATCH] for start in range(0, len(examples), _BATCH)]
    return draw.sample(batches, len(batches))


def loss_of(logits, wanted):
    losses = torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return losses[wanted != _UNKNOWN].sum()


def probe(language):
    """A logistic regression on the unchanged encoder's features."""
    name = DEFAULT_ENCODERS[language]
    batches = epoch(language, load_tokenizer(name), random.Random(0))
    texts, wanted = zip(*(example for batch in batches for example in batch), strict=True)
    features, wanted = torch.from_numpy(SentenceEncoder(name, "cpu").features(texts)), torch.tensor(wanted)
    spread, mean = torch.std_mean(features, 0)
    features = (features - mean) / spread
    weight, bias = (torch.zeros(len(Reading._fields), *own, requires_grad=True) for own in ([len(mean)], []))
    optimizer = torch.optim.LBFGS([weight, bias], max_iter=80, line_search_fn="strong_wolfe")

    def step():
        optimizer.zero_grad()
        loss = loss_of(features @ weight.T + bias, wanted) + _RIDGE * weight.square().sum()
        loss.backward()
        return loss

    optimizer.step(step)
    return {"probe.weight": (weight / spread).detach(), "probe.bias": (bias - weight / spread @ mean).detach()}


def adapter(language, epochs):
    """LoRA on the encoder, with a head on its output."""
    torch.manual_seed(0)
    draw = random.Random(0)
    encoder, tokenizer = load_encoder(DEFAULT_ENCODERS[language], "cpu")
    adapted = r"encoder\..*\.(query|key|value|dense)"
    model = get_peft_model(encoder, LoraConfig(r=_RANK, lora_alpha=_RANK, target_modules=adapted)).train()
    head = torch.nn.Linear(encoder.config.hidden_size, len(Reading._fields))
    batches = [batch for _ in range(epochs) for batch in epoch(language, tokenizer, draw)]
    weights = [weight for weight in (*model.parameters(), *head.parameters()) if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, 3e-3)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 15, len(batches))
    for batch in tqdm(batches, mininterval=30):
        texts, wanted = zip(*batch, strict=True)
        ids, wanted = tokenizer(list(texts), padding=True, return_tensors="pt"), torch.tensor(wanted)
        states = (model(**ids).last_hidden_state * ids.attention_mask[..., None]).sum(1)
        logits = head(_SHARPNESS * torch.nn.functional.normalize(states, dim=-1))
        (loss_of(logits, wanted) / _BATCH).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    stored = {"head.weight": _SHARPNESS * head.weight, "head.bias": head.bias}
    for name, layer in encoder.named_modules():
        if hasattr(layer, "lora_A"):
            stored |= {f"{name}.down": layer.lora_A["default"].weight, f"{name}.up": layer.lora_B["default"].weight}
    return {name: weight.detach().half() for name, weight in stored.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=DEFAULT_ENCODERS)
    parser.add_argument("--epochs", type=int, default=3)
    terminal.quiet_libraries()
    arguments = parser.parse_args()
    save_file(probe(arguments.language) | adapter(**vars(arguments)), weights_file(arguments.language))
