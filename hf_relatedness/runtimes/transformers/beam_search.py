"""Beam search and beam sampling for `fast_generate`, by the rules of the stock ones."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hf_relatedness.decoding.processor import BatchScores
from hf_relatedness.models.rows import ModelRows

NEVER = -1e9  # as in stock beam search


_BLOCK = 128  # tokens


def beam_search(
    rows: ModelRows,
    ids: Tensor,
    process: Callable[..., None],
    stops: Callable[[Tensor], Tensor],
    config: Any,
    ends: list[int],
) -> Tensor:
    beams, start = config.num_beams, ids.shape[1]
    utterances = len(ids) // beams
    running = torch.zeros(utterances, beams, dtype=torch.float32, device=ids.device)
    running[:, 1:] = NEVER  # the beams begin alike
    finished, lengths = torch.full_like(running, NEVER), torch.zeros_like(running, dtype=torch.long)
    replies = ids.view(utterances, beams, -1)
    is_open = torch.ones(utterances, 1, dtype=torch.bool, device=ids.device)
    utterance = torch.arange(utterances, device=ids.device)[:, None]
    while True:
        scores = rows.logits.float().contiguous()
        first = scores[:, :1].clone()
        process(ids, BatchScores(torch.log_softmax(scores, -1, out=scores), first - scores[:, :1]))
        # Twice the beams or more, so that enough go on even if every beam could end here.
        score, beam, token = (_drawn if config.do_sample else _best)(scores, running, max(2, 1 + len(ends)) * beams)
        row = beam + beams * utterance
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
        rows.keep(parents, same_prompts=True)
        rows.advance(ids[:, -1:])


def _best(scores: Tensor, history: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Score, beam and token [utterances, count] of each utterance's best, with `history` [utterances, beams] added.

    A row's can only lie in its `count` blocks of tokens with the highest tops, or after the last whole block.
    """
    (rows, width), blocks = scores.shape, scores.shape[1] // _BLOCK
    tokens = torch.arange(width, device=scores.device)
    tops = scores[:, : blocks * _BLOCK].view(rows, blocks, _BLOCK).amax(-1)
    within = tops.topk(min(count, blocks)).indices[..., None] * _BLOCK + torch.arange(_BLOCK, device=scores.device)
    tokens = torch.cat([within.flatten(1), tokens[blocks * _BLOCK :].expand(rows, -1)], dim=1)
    score, places = (scores.gather(1, tokens) + history.view(-1, 1)).view(len(history), -1).topk(count)
    return score, places // tokens.shape[1], tokens.view(len(history), -1).gather(1, places)


def _drawn(scores: Tensor, history: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """As `_best`, but sampled without replacement."""
    offers = (scores + history.view(-1, 1)).view(len(history), -1)
    places = offers.softmax(-1).multinomial(count)
    score, order = offers.gather(1, places).sort(descending=True)
    places = places.gather(1, order)
    return score, places // scores.shape[1], places % scores.shape[1]
