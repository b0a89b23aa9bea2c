"""Where the reply lies in `input_ids`, worked out from the ids alone.

`generate()` never says when a run starts, reorders beams without notice, and goes back in assisted decoding.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from hf_relatedness.decoding.shortcuts import surely_none
from hf_relatedness.decoding.thinking import ThinkBlock
from hf_relatedness.errors import InputError
from hf_relatedness.index.text_keys import powers
from hf_relatedness.index.vocabulary import TokenTable, Vocabulary

SURE = 0.9  # a model that gives one token this much probability is sure of it

_MOST_TOKENS_A_WORD = 4  # a reply of nothing but spaces must not stay at its first words


class Step(NamedTuple):
    input_ids: Tensor  # [rows, length]
    tokens: TokenTable  # on the device of the ids
    reply: Tensor  # [rows, any]: a blank and the last columns of the ids, blank where they are prompt or thinking
    written: Tensor  # [rows, any]: as `reply`, with the thinking and without the first blank
    exempt: Tensor  # [rows]: not to be steered, as while the model is thinking
    group: int  # adjacent rows that answer one utterance: its beams or return sequences
    parent: Tensor  # [rows]: the row of the step before that each row extends
    continues: Tensor  # []: false on the first step of a run, where `parent` means nothing

    def exempting(self, rows: Tensor) -> "Step":
        return self._replace(exempt=self.exempt | rows)

    def only_for(self, prompts: Tensor) -> "Step":
        """`prompts` [prompts] is false for those whose rows are to be exempt."""
        return self.exempting(~for_each_row(prompts.to(self.exempt.device), group_size(len(self.exempt), len(prompts))))

    def is_within(self, words: int) -> Tensor:
        """[rows]: whether the reply has begun fewer words and marks than that."""
        written = self.reply != self.tokens.blank
        begun = (written & self.tokens.starts_word(self.reply) & ~self.tokens.is_space[self.reply]).sum(1)
        return (begun < words) & (written.sum(1) < words * _MOST_TOKENS_A_WORD)


def for_each_row(table: Tensor, group: int) -> Tensor:
    """[utterances, ...] -> [rows, ...]."""
    return table.repeat_interleave(group, 0) if group > 1 else table


class StepTracker:
    """Follows one run at a time, without reading anything back from the device."""

    def __init__(self, vocabulary: Vocabulary, utterances: int | None) -> None:
        self._tokens = vocabulary.table
        self._think_block = ThinkBlock.of(vocabulary)
        self._utterances = utterances
        self._last_ids: Tensor | None = None
        self._start = torch.tensor(0)  # the prompt's length, known only on the device
        self._earliest_start = 0  # its lower bound, known from shapes

    def follow(self, input_ids: Tensor, prompt_length: int | None) -> Step:
        rows, length = input_ids.shape
        device = input_ids.device
        if self._tokens.key.device != device:
            self._tokens, self._think_block, self._last_ids = (
                self._tokens.to(device),
                self._think_block.to(device),
                None,
            )
        group = rows if self._utterances is None else group_size(rows, self._utterances)
        last = self._last_ids
        earliest = prompt_length or self._earliest_start
        if last is None or len(last) != rows or not earliest < length <= last.shape[1] + 1:
            self._require_one_prompt_per_group(input_ids[:, :prompt_length], group)
            parent, continues = torch.arange(rows, device=device), torch.zeros((), dtype=torch.bool, device=device)
            self._earliest_start = min(length, prompt_length or length)
            self._start = torch.full((), self._earliest_start, device=device)
        else:
            parent, continues = _parents(input_ids[:, :-1], last[:, : length - 1], group)
            if prompt_length is None:
                self._start = torch.where(continues, self._start.clamp(max=length), length)
                continues = continues & (self._start < length)
        self._last_ids = input_ids.clone()  # beam search writes into the tensor that it passes

        first = max(0, self._earliest_start - self._think_block.reach)
        tail = input_ids[:, first:].clamp(0, self._tokens.blank)
        columns = torch.arange(first, length, device=device)
        is_prompt = columns < self._start
        written = tail.masked_fill(is_prompt, self._tokens.blank)[:, self._earliest_start - first :]
        if surely_none(could_be_a_tag := self._think_block.could_end_a_tag(tail)):
            hidden, thinking = is_prompt, could_be_a_tag
        else:
            tail.masked_fill_(columns < self._start - self._think_block.reach, self._tokens.blank)
            hidden, thinking = self._think_block.find(tail)
            hidden = hidden | is_prompt
        reply = tail.masked_fill_(hidden, self._tokens.blank)
        reply = torch.nn.functional.pad(reply[:, self._earliest_start - first :], (1, 0), value=self._tokens.blank)
        return Step(input_ids, self._tokens, reply, written, thinking, group, parent, continues)

    def _require_one_prompt_per_group(self, input_ids: Tensor, group: int) -> None:
        """One utterance for four different prompts is a mistake, not four beams."""
        if self._utterances is not None and group > 1:
            prompts = input_ids.unflatten(0, (self._utterances, group))
            if (prompts != prompts[:, :1]).any():
                raise _miscount(len(input_ids), self._utterances)


def group_size(rows: int, utterances: int) -> int:
    if rows % utterances:
        raise _miscount(rows, utterances)
    return rows // utterances


def _miscount(rows: int, utterances: int) -> InputError:
    return InputError(f"got {utterances} utterance(s) for a batch of {rows} row(s); give one for each prompt")


def _parents(histories: Tensor, last: Tensor, group: int) -> tuple[Tensor, Tensor]:
    """For each row of `histories`, an equal row of `last` in its own group; and whether every row has one."""
    if group == 1:
        return torch.arange(len(last), device=last.device), (histories == last).all()
    weights = powers(last.shape[1], last.device)
    wanted, offered = ((ids * weights).sum(1).view(-1, group) for ids in (histories, last))
    found, position = (wanted[:, :, None] == offered[:, None, :]).max(-1)
    group_starts = torch.arange(0, len(last), group, device=last.device)
    return (position + group_starts[:, None]).flatten(), found.all()
