"""How likely a model finds given tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm.auto import tqdm

from hf_relatedness.models.inputs import Ids, arguments_of, attends_freely, cache_argument, padded
from hf_relatedness.models.rows import PromptCache

_BATCH_TOKENS = 1_024


@torch.inference_mode()
def log_likelihoods(
    model: Any, prompts: Sequence[Ids], targets: Sequence[Ids], zero_encoder: bool = False, progress: str | None = None
) -> NDArray[np.float64]:
    """log p(target | prompt) for each pair, in nats. No prompt may be empty."""
    lengths = np.array([len(prompt) + len(target) for prompt, target in zip(prompts, targets, strict=True)])
    waiting = [row for row in np.argsort(-lengths, kind="stable").tolist() if targets[row]]  # little padding
    totals, kept = np.zeros(len(targets)), PromptCache()
    with tqdm(total=len(waiting), desc=progress, unit=" texts", disable=not progress or None, leave=False) as bar:
        while waiting:
            size = max(1, _BATCH_TOKENS // lengths[waiting[0]])
            rows, waiting = waiting[:size], waiting[size:]
            batch = [prompts[row] for row in rows], [targets[row] for row in rows]
            is_seq2seq = model.config.is_encoder_decoder
            logits = _seq2seq_logits(model, *batch, zero_encoder) if is_seq2seq else _causal_logits(model, *batch, kept)
            ids, present = padded(batch[1], logits.device)
            chosen = logits.gather(2, ids[..., None])[..., 0].float() - logits.float().logsumexp(-1)
            totals[rows] = chosen.masked_fill(present == 0, 0).sum(1).cpu().numpy()
            bar.update(len(rows))
    return totals


def _causal_logits(model: Any, prompts: list[Ids], targets: list[Ids], kept: PromptCache) -> Tensor:
    """[rows, longest target, vocabulary]."""
    options: dict[str, Any] = {"use_cache": False}
    known = 0
    if len(prompts) > 1 and attends_freely(model):
        cache = kept.shared_by(model, prompts)
        cache.batch_repeat_interleave(len(prompts))
        options, known = {"use_cache": True, cache_argument(model): cache}, cache.get_seq_length()
    prompts = [prompt[known:] for prompt in prompts]
    ids, mask = padded([[*prompt, *target[:-1]] for prompt, target in zip(prompts, targets, strict=True)], model.device)
    can_skip = "logits_to_keep" in arguments_of(model)
    skipped = min(map(len, prompts)) - 1 if can_skip else 0
    options |= {"logits_to_keep": ids.shape[1] - skipped} if can_skip else {}
    mask = torch.nn.functional.pad(mask, (known, 0), value=1)
    logits: Tensor = model(input_ids=ids, attention_mask=mask, **options).logits
    starts = torch.tensor([[len(prompt) - 1 - skipped] for prompt in prompts], device=logits.device)
    places = (starts + torch.arange(max(map(len, targets)), device=logits.device)).clamp(max=logits.shape[1] - 1)
    return logits[torch.arange(len(logits), device=logits.device)[:, None], places]


def _seq2seq_logits(model: Any, prompts: list[Ids], targets: list[Ids], zero_encoder: bool) -> Tensor:
    ids, mask = padded(prompts, model.device)
    encoded = model.get_encoder()(input_ids=ids, attention_mask=mask, return_dict=True)
    if zero_encoder:
        encoded = zeroed(encoded)
    start = model.generation_config.decoder_start_token_id
    before, _ = padded([[start, *target[:-1]] for target in targets], model.device)
    logits: Tensor = model(encoder_outputs=encoded, attention_mask=mask, decoder_input_ids=before).logits
    return logits


def zeroed(encoded: Any) -> Any:
    """An encoder's outputs as zeros; a recurrent encoder's include the decoder's initial state."""
    return type(encoded)(**{name: torch.zeros_like(part) for name, part in encoded.items()})
