"""Steer the first words away from what the model would say to anything (Li et al. 2016)."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch

from hf_relatedness.decoding.processor import ReplyProcessor, insists, renormalised_under_beams
from hf_relatedness.decoding.raw_logits import RawLogits
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import SURE, Step
from hf_relatedness.decoding.unconditional import UnconditionalModel
from hf_relatedness.errors import InputError, require_at_least
from hf_relatedness.forms import Form
from hf_relatedness.reasoning import Reasoning

_PLAUSIBLE = 0.05  # of the top token's probability
_SET_ASIDE = 100.0  # nats; finite, to leave a way on when every plausible token is banned


class MMIAntiLM(ReplyProcessor):
    """Scores the first words by `O − weight · U`, where U is the model's output without the utterance.

    Before an `EntityEnhancer` in the list of processors, it gives the `EE(O − λU)` of Aso et al., eq. 12.

    The paper's form takes raw logits, and sets an encoder's outputs to zero. The default form takes
    log-probabilities, and only chooses among tokens that the model finds plausible, unless it is sure of one
    or its choice is a number, a negation or a name. Under `guidance_scale`, which subtracts such an output already,
    plausible still means plausible to the model itself; the paper's form is refused there.

    Args:
        first_words: words, with punctuation marks, after which there is no second pass. Later pieces of a word
            do not count.
        unconditional_prompt: text or token ids that ask for a reply to nothing. By default the chat template
            around an empty message, or else an empty text.
        prompt_length: as for `EntityEnhancer`.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        weight: float = 0.6,
        first_words: int = 5,
        *,
        form: Form = "default",
        unconditional_prompt: str | Sequence[int] | None = None,
        prompt_length: int | None = None,
    ) -> None:
        require_at_least("weight", weight, 0)
        require_at_least("first_words", first_words, 0)
        super().__init__(tokenizer, form, model, prompt_length)
        self.weight = weight
        self.first_words = first_words
        self._model_logits = RawLogits.of(model)
        prompt = _prompt_ids(tokenizer, unconditional_prompt)
        self.unconditional = UnconditionalModel(model, prompt, zero_encoder=form == "paper")
        table, ids = self._vocabulary.table, torch.tensor(prompt)
        alike = table.tokens_of(table.leading_key[ids[table.is_content[ids]]]).unique()
        self._prompt_words = alike[alike != table.blank]

    def _steer(self, step: Step, scores: Scores) -> None:
        tokens = step.tokens
        early = step.is_within(self.first_words)
        rows = (early & ~step.exempt).nonzero()[:, 0]  # the one read from the device: it saves a whole pass
        if not (self.weight and len(rows)):
            self.unconditional.forget()
            return

        unconditional, row_of = self.unconditional.next_logits(step.reply[rows], tokens.blank)
        unconditional = (unconditional.log_softmax(-1) if self.form == "default" else unconditional)[row_of]
        unguided = self._model_logits.before_guidance(scores.values)
        if unguided is not None and self.form == "paper":
            raise InputError('guidance_scale and MMIAntiLM(form="paper") both subtract an unconditional pass; use one')
        if unguided is not None:
            is_absurd = unguided[rows] < unguided[rows].amax(1, keepdim=True) + math.log(_PLAUSIBLE)
            scores.values.index_add_(0, rows, is_absurd.float(), alpha=-_SET_ASIDE)
            scores.changed()
        if self.form == "default":
            plausible = scores.values[rows] >= scores.peak[rows] + math.log(_PLAUSIBLE)
            # To recite the system prompt is unlikely with no utterance too, and would be rewarded.
            recited = self._prompt_words.to(rows.device)
            plausible[:, recited] &= (step.reply[rows] != tokens.blank).any(1, keepdim=True)
            is_open = ~insists(step, scores) & (scores.confidence < SURE)
            unconditional.mul_(plausible.logical_and_(is_open[rows]))
        with renormalised_under_beams(scores) if self.form == "paper" else nullcontext():
            scores.values.index_add_(0, rows, unconditional.nan_to_num_(0, 0, 0), alpha=-self.weight)
            scores.changed()


def _prompt_ids(tokenizer: Any, prompt: str | Sequence[int] | None) -> list[int]:
    if prompt is not None and not isinstance(prompt, str):
        ids = list(prompt)
    elif prompt is None and tokenizer.chat_template:
        empty = [{"role": "user", "content": ""}]
        text = tokenizer.apply_chat_template(empty, add_generation_prompt=True, enable_thinking=False, tokenize=False)
        ids = tokenizer.encode(Reasoning(tokenizer).skipped_in(text), add_special_tokens=False)
    else:
        ids = tokenizer.encode(prompt or "")
    markers = (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id)
    if not (ids := ids or [token for token in markers if token is not None][:1]):
        raise InputError("the tokenizer has no start, end or padding token; give an unconditional_prompt")
    return ids
