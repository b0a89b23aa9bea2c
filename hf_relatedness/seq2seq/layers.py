"""Dropout and the recurrent layers: torch's own, each with a shorter way for training on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.packed_gru import run_packed


class Dropout(nn.Dropout):
    """A CPU draws random numbers one at a time, so each 64-bit draw here decides four units."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = bits[: input.numel()].view(input.shape) >= int(self.p * 2**16) - 2**15
        return input * kept.to(input.dtype).div_(1 - self.p)


class RecurrentLayers(nn.Module):
    """A GRU or an LSTM, whose state is one batch-first tensor either way."""

    def __init__(self, config: RecurrentSeq2SeqConfig, bidirectional: bool) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)
        self.rnn = (nn.GRU if config.cell == "gru" else nn.LSTM)(
            config.embedding_size,
            config.hidden_size,
            config.num_hidden_layers,
            dropout=config.dropout if config.num_hidden_layers > 1 else 0,
            bidirectional=bidirectional,
            batch_first=True,
        )

    def forward(
        self, ids: Tensor, embeddings: nn.Module, state: Tensor | None = None, lengths: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """[batch, length] -> [batch, length, directions × hidden], and the state after `lengths` steps."""
        is_lstm = isinstance(self.rnn, nn.LSTM)
        initial: Any = None
        if state is not None:
            state = state.to(next(self.rnn.parameters())) if state.is_cuda else state  # as `_run` needs it
            parts = [part.contiguous() for part in state.transpose(0, 1).chunk(1 + is_lstm, -1)]
            initial = tuple(parts) if is_lstm else parts[0]
        if lengths is None:
            outputs, final = self._run(self.dropout(embeddings(ids)), initial)
        else:
            packed = pack_padded_sequence(ids, lengths.clamp(min=1).cpu(), batch_first=True, enforce_sorted=False)
            packed = packed._replace(data=self.dropout(embeddings(packed.data)))
            if self.training and ids.is_cpu and isinstance(self.rnn, nn.GRU):
                packed, final = run_packed(self.rnn, packed, initial, self.dropout)
            else:
                packed, final = self._run(packed, initial)
            outputs, _ = pad_packed_sequence(packed, batch_first=True, total_length=ids.shape[1])
        final = torch.cat(final, -1) if is_lstm else final
        return outputs, final.unflatten(0, (self.rnn.num_layers, -1)).sum(1).transpose(0, 1)  # directions are added

    def _run(self, inputs: Any, initial: Any) -> Any:
        """Whichever type autocast is given, it runs cuDNN's layers in float16, where small gradients vanish."""
        with torch.autocast("cuda", enabled=False):
            return self.rnn(inputs, initial)
