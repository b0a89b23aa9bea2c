"""The U of MMI-antiLM: what the model would say next had it been told nothing."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_relatedness.decoding.raw_logits import unwrap
from hf_relatedness.likelihood import zeroed
from hf_relatedness.model_rows import CausalRows, ModelRows, PromptMemory, Seq2SeqRows
from hf_relatedness.quick_linear import quick_linear


class UnconditionalModel:
    """Runs the model on replies alone, with a cache of its own. Rows with the same reply share one pass."""

    def __init__(self, model: Any, prompt: list[int], zero_encoder: bool) -> None:
        self.memory: PromptMemory | None = None
        self._model = unwrap(model)
        self._prompt = prompt
        self._zero_encoder = zero_encoder
        self._last: tuple[Tensor, ModelRows] | None = None  # the distinct replies, and the model after them

    def forget(self) -> None:
        self._last = None

    def next_logits(self, replies: Tensor, blank: int) -> tuple[Tensor, Tensor]:
        """[rows, length] with blanks -> the logits [distinct replies, vocabulary], and which are each row's."""
        ids = replies.gather(1, (replies != blank).byte().argsort(dim=1, stable=True))  # blanks to the left
        # In numpy, since older torch has no MPS kernel for distinct rows.
        distinct, inverse = np.unique(ids.cpu().numpy(), axis=0, return_inverse=True)
        ids, row_of = torch.tensor(distinct, device=self._model.device), torch.tensor(inverse.reshape(-1))
        with quick_linear(self._model):
            rows = self._continued(ids, blank) or self._started(
                [[t for t in reply if t != blank] for reply in ids.tolist()]
            )
            self._last = ids, rows
            return rows.output_layer(rows.states).float().to(replies.device), row_of.to(replies.device)

    def _continued(self, ids: Tensor, blank: int) -> ModelRows | None:
        """None unless each reply is one of the last step's and one more token."""
        last, self._last = self._last, None  # an interrupted pass leaves the cache half written
        if last is None or last[0].shape[1] != ids.shape[1] - 1:
            return None
        held, rows = last
        found, parent = (ids[:, None, :-1] == held[None]).all(-1).max(-1)
        if not (rows.can_go_on and (found & (ids[:, -1] != blank)).all()):
            return None
        rows.keep(parent)
        rows.advance(ids[:, -1:])
        return rows

    def _started(self, replies: list[list[int]]) -> ModelRows:
        model = self._model
        if not model.config.is_encoder_decoder:
            return CausalRows(model, [self._prompt + reply for reply in replies], self.memory)
        encoded = model.get_encoder()(input_ids=torch.tensor([self._prompt], device=model.device), return_dict=True)
        encoded = zeroed(encoded) if self._zero_encoder else encoded
        expanded = {name: part.expand(len(replies), *part.shape[1:]) for name, part in encoded.items()}  # batch-first
        start = model.generation_config.decoder_start_token_id
        return Seq2SeqRows(model, [[start, *reply] for reply in replies], type(encoded)(**expanded))
