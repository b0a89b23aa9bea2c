"""Beam search and beam sampling for `fast_generate`, by the rules of the stock ones."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.stepper import Stepper

NEVER = -1e9  # as in stock beam search


def beam_search(stepper: Stepper, ids: Tensor, stops: Callable[[Tensor], Tensor], config: Any) -> Tensor:
    beams, start = config.num_beams, ids.shape[1]
    utterances = len(ids) // beams
    ends = torch.tensor([] if config.eos_token_id is None else config.eos_token_id).view(-1).tolist()
    running = torch.zeros(utterances, beams, dtype=torch.float32, device=ids.device)
    running[:, 1:] = NEVER  # the beams begin alike
    finished, lengths = torch.full_like(running, NEVER), torch.zeros_like(running, dtype=torch.long)
    replies = ids.view(utterances, beams, -1)
    is_open = torch.ones(utterances, 1, dtype=torch.bool, device=ids.device)
    utterance = torch.arange(utterances, device=ids.device)[:, None]
    while True:
        scores = stepper.scores_after(ids)
        # Twice the beams or more, so that enough go on even if every beam could end here.
        score, row, token = (scores.drawn if config.do_sample else scores.best)(running, max(2, 1 + len(ends)) * beams)
        candidates = torch.cat([ids[row], token[..., None]], dim=-1)  # [utterances, candidates, length]
        ended = stops(candidates.flatten(0, 1)).view_as(score)
        length = candidates.shape[-1]

        counts = ended[:, :beams] & is_open
        final = (score[:, :beams] / (length - start) ** config.length_penalty).masked_fill(~counts, NEVER)
        finished, kept = torch.cat([finished, final], dim=1).topk(beams)
        padded = torch.nn.functional.pad(replies, (0, 1), value=config.pad_token_id or next(iter(ends), 0))
        replies = torch.cat([padded, candidates[:, :beams]], dim=1)[utterance, kept]
        lengths = torch.cat([lengths, torch.full_like(lengths, length)], dim=1).gather(1, kept)

        running, kept = (score + ended * NEVER).topk(beams)
        ids = candidates[utterance, kept].flatten(0, 1)
        parents = row.gather(1, kept).flatten()

        hopes_for_length = config.early_stopping == "never" and config.length_penalty > 0
        best_possible = (
            running[:, :1] / ((config.max_length if hopes_for_length else length) - start) ** config.length_penalty
        )
        is_open &= best_possible > finished[:, -1:]
        if config.early_stopping is True:
            is_open &= finished[:, -1:] == NEVER
        if ended.all() or not is_open.any():
            wanted = config.num_return_sequences
            return replies[:, :wanted, : int(lengths[:, :wanted].max())].flatten(0, 1)
        stepper.rows.keep(parents, same_prompts=True)
        stepper.rows.advance(ids[:, -1:])
