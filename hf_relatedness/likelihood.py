"""How likely a model finds given tokens."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm.auto import tqdm

Ids = Sequence[int]

_BATCH_TOKENS = 1_024


@torch.inference_mode()
def log_likelihoods(
    model: Any, prompts: Sequence[Ids], targets: Sequence[Ids], zero_encoder: bool = False, progress: str | None = None
) -> NDArray[np.float64]:
    """log p(target | prompt) for each pair, in nats. No prompt may be empty."""
    lengths = np.array([len(prompt) + len(target) for prompt, target in zip(prompts, targets, strict=True)])
    waiting = [row for row in np.argsort(-lengths, kind="stable").tolist() if targets[row]]  # little padding
    totals = np.zeros(len(targets))
    with tqdm(total=len(waiting), desc=progress, unit=" texts", disable=not progress or None, leave=False) as bar:
        while waiting:
            size = max(1, _BATCH_TOKENS // lengths[waiting[0]])
            rows, waiting = waiting[:size], waiting[size:]
            batch = [prompts[row] for row in rows], [targets[row] for row in rows]
            is_seq2seq = model.config.is_encoder_decoder
            logits = _seq2seq_logits(model, *batch, zero_encoder) if is_seq2seq else _causal_logits(model, *batch)
            ids, present = _padded(batch[1], logits.device)
            chosen = logits.gather(2, ids[..., None])[..., 0].float() - logits.float().logsumexp(-1)
            totals[rows] = chosen.masked_fill(present == 0, 0).sum(1).cpu().numpy()
            bar.update(len(rows))
    return totals


def _causal_logits(model: Any, prompts: list[Ids], targets: list[Ids]) -> Tensor:
    """[rows, longest target, vocabulary]."""
    ids, mask = _padded(
        [[*prompt, *target[:-1]] for prompt, target in zip(prompts, targets, strict=True)], model.device
    )
    can_skip = "logits_to_keep" in inspect.signature(model.forward).parameters
    skipped = min(map(len, prompts)) - 1 if can_skip else 0
    options = {"logits_to_keep": ids.shape[1] - skipped} if can_skip else {}
    logits: Tensor = model(input_ids=ids, attention_mask=mask, use_cache=False, **options).logits
    starts = torch.tensor([[len(prompt) - 1 - skipped] for prompt in prompts], device=logits.device)
    places = (starts + torch.arange(max(map(len, targets)), device=logits.device)).clamp(max=logits.shape[1] - 1)
    return logits[torch.arange(len(logits), device=logits.device)[:, None], places]


def _seq2seq_logits(model: Any, prompts: list[Ids], targets: list[Ids], zero_encoder: bool) -> Tensor:
    ids, mask = _padded(prompts, model.device)
    encoded = model.get_encoder()(input_ids=ids, attention_mask=mask, return_dict=True)
    if zero_encoder:
        encoded = zeroed(encoded)
    start = model.generation_config.decoder_start_token_id
    before, _ = _padded([[start, *target[:-1]] for target in targets], model.device)
    logits: Tensor = model(encoder_outputs=encoded, attention_mask=mask, decoder_input_ids=before).logits
    return logits


def zeroed(encoded: Any) -> Any:
    """An encoder's outputs as zeros; a recurrent encoder's include the decoder's initial state."""
    return type(encoded)(**{name: torch.zeros_like(part) for name, part in encoded.items()})


def _padded(rows: Sequence[Ids], device: torch.device) -> tuple[Tensor, Tensor]:
    """The ids, padded on the right, and their attention mask."""
    ids = pad_sequence([torch.tensor(row) for row in rows], True, -1).to(device)
    return ids.clamp(min=0), (ids >= 0).long()
