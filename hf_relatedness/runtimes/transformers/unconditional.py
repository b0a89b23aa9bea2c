"""The U of MMI-antiLM: what the model would say next had it been told nothing."""

from collections.abc import Sequence
from typing import Any

import torch

from hf_relatedness.decoding.scores import Floats
from hf_relatedness.models.likelihood import zeroed
from hf_relatedness.models.raw_logits import unwrap
from hf_relatedness.models.rows import CausalRows, ModelRows, PromptCache, Seq2SeqRows

Reply = tuple[int, ...]


class UnconditionalModel:
    """Runs the model on replies alone, with keys and values of its own. Rows with the same reply share one pass."""

    def __init__(self, model: Any, prompt: Sequence[int], zero_encoder: bool, cache: PromptCache | None) -> None:
        self._model, self._prompt, self._zero_encoder, self._cache = unwrap(model), list(prompt), zero_encoder, cache
        self._last: tuple[dict[Reply, int], ModelRows] | None = None  # each reply's row, and the model after them

    @torch.inference_mode()
    def next_logits(self, replies: Sequence[Reply]) -> list[Floats]:
        row_of = {reply: row for row, reply in enumerate(dict.fromkeys(replies))}
        rows = self._continued(list(row_of)) or self._started(list(row_of))
        self._last, logits = (row_of, rows), rows.logits.float().cpu().numpy()
        return [logits[row_of[reply]] for reply in replies]

    def _continued(self, replies: list[Reply]) -> ModelRows | None:
        """None unless each reply is one of the last step's and one more token."""
        last, self._last = self._last, None  # an interrupted pass leaves the keys and values half written
        if last is None or not (last[1].can_go_on and all(reply and reply[:-1] in last[0] for reply in replies)):
            return None
        row_of, rows = last
        if (parents := [row_of[reply[:-1]] for reply in replies]) != list(range(len(row_of))):
            rows.keep(torch.tensor(parents, device=self._model.device))
        rows.advance(torch.tensor([reply[-1:] for reply in replies], device=self._model.device))
        return rows

    def _started(self, replies: list[Reply]) -> ModelRows:
        model = self._model
        if not model.config.is_encoder_decoder:
            return CausalRows(model, [[*self._prompt, *reply] for reply in replies], self._cache)
        encoded = model.get_encoder()(input_ids=torch.tensor([self._prompt], device=model.device), return_dict=True)
        encoded = zeroed(encoded) if self._zero_encoder else encoded
        expanded = {name: part.expand(len(replies), *part.shape[1:]) for name, part in encoded.items()}  # batch-first
        start = model.generation_config.decoder_start_token_id
        return Seq2SeqRows(model, [[start, *reply] for reply in replies], type(encoded)(**expanded))
