"""The model's raw logits, which beam search and guidance do not pass on."""

import threading
import weakref
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from hf_relatedness.base.errors import InputError

_SAMPLED_TOKENS = 64
_TAPS: "weakref.WeakValueDictionary[int, RawLogits]" = weakref.WeakValueDictionary()
_TAPS_LOCK = threading.Lock()


def unwrap(model: Any) -> Any:
    """The model whose `forward` runs in `generate()`, inside any peft or `torch.compile` wrapper."""
    if isinstance(model, nn.Module):
        for module in model.modules():
            if isinstance(module, PreTrainedModel):
                return module
    raise InputError(f"expected a transformers model, not {type(model).__name__}")


class RawLogits:
    """Keeps, through one step's processors, the constant per row that turns their scores back into logits.

    The processors on one model share it, so that each sees the logits that the one before made (eq. 12).
    Its forward hook is removed when the last of them is gone.
    """

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._step = threading.local()
        weakref.finalize(self, model.register_forward_hook(_Recorder(weakref.ref(self))).remove)

    @classmethod
    def of(cls, model: Any) -> "RawLogits":
        model = unwrap(model)
        with _TAPS_LOCK:
            tap = _TAPS[id(model)] = _TAPS.get(id(model)) or cls(model)
        return tap

    def offset(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """[rows, 1]: logits minus scores, zero except under beam search. A processor that lowers a row adds to it."""
        step = self._step
        if getattr(step, "input_ids", None) is not input_ids:  # the first processor of this step
            logits = getattr(step, "logits", None)
            step.input_ids, step.offset = input_ids, scores.new_zeros(len(scores), 1)
            if logits is not None and logits.shape == scores.shape:
                logits = logits.to(scores.device)
                # Built-in penalties change some scores, so one that is still its log-probability is proof enough.
                normalised = ((scores == logits.log_softmax(-1)) & scores.isfinite()).any(-1, keepdim=True)
                step.offset = logits.logsumexp(-1, keepdim=True) * normalised
        offset: Tensor = step.offset
        return offset

    def before_guidance(self, scores: Tensor) -> Tensor | None:
        """The model's own log-probabilities, if `guidance_scale` made these scores of them.

        Guidance runs the model a second time, and gives `second + scale · (first − second)` for every token.
        """
        first, second = getattr(self._step, "earlier_logits", None), getattr(self._step, "logits", None)
        if first is None or second is None or first.shape != scores.shape or len(second) not in (1, len(first)):
            return None
        sample = slice(None, None, max(1, scores.shape[1] // _SAMPLED_TOKENS))
        parts = (part[:, sample].to(scores.device).diff() for part in (scores, first, second))  # without constants
        found, own, other = parts
        scales = ((found - other) / (own - other)).nan_to_num(0, 0, 0)
        scale = scales.sort().values[:, scales.shape[1] // 2, None]
        is_guided = ((scales - scale).abs() < 0.01).float().mean() > 0.5 and (scale > 1.01).all()
        return first.to(scores.device).log_softmax(-1) if is_guided else None


class _Recorder:
    def __init__(self, tap: "weakref.ref[RawLogits] | None" = None) -> None:
        self._tap = tap

    def __reduce__(self) -> tuple[Any, ...]:
        """In a copy of the model, it does nothing."""
        return _Recorder, ()

    def __call__(self, _model: nn.Module, _inputs: Any, output: Any) -> None:
        logits = getattr(output, "logits", None)
        if self._tap and (alive := self._tap()) is not None and logits is not None:
            step = alive._step
            step.input_ids, step.earlier_logits = None, getattr(step, "logits", None)
            step.logits = logits[:, -1].detach().to(torch.float32, copy=True)
