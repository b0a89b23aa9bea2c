"""Keep a reply from handing its utterance back."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from hf_relatedness.chats import Chat, History, one_for_each_prompt
from hf_relatedness.decoding.own_tokens import is_among, own_tokens, own_words
from hf_relatedness.decoding.processor import ReplyProcessor, insists
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import SURE, Step, for_each_row
from hf_relatedness.errors import require_at_least
from hf_relatedness.intent.wishes import wishes_of

_LONGEST_RUN = 6  # copied tokens, after which the penalty grows no further
_MOST_TOKENS = 256
_OPENING_RUN = 3.5  # starting as the utterance starts is as bad as going on with a run of this length
_LOOSE_MARK = re.compile(r" (?=[.,!?;:])")


class EchoSuppressor(ReplyProcessor):
    """Damps the utterance's content words, the more once some have been said, and runs of its tokens by their length.

    Names, numbers and negations that the model chooses are left alone, as is any message that is not chat.
    Put it after the enhancer, which would otherwise answer with synonyms.

    Args:
        utterances: one for each prompt, as for `EntityEnhancer`.
        strength: the penalty on the first own word, in nats; the others are multiples of it.
        language: that of the utterances.
        prompt_length: as for `EntityEnhancer`.
    """

    def __init__(
        self,
        tokenizer: Any,
        utterances: History | Sequence[History | Chat],
        strength: float = 1.0,
        *,
        language: str = "en",
        prompt_length: int | None = None,
    ) -> None:
        chats = one_for_each_prompt(utterances)
        require_at_least("strength", strength, 0)
        super().__init__(tokenizer, "default", None, prompt_length, len(chats), language)
        self.strength = strength
        self.obey(wishes_of(chats, tokenizer, language))
        latest = [chat.turns[-1] for chat in chats]
        self._own = own_tokens(list(map(own_words, latest)), self._vocabulary)
        blank = self._vocabulary.table.blank
        quotes = {token for ids in self._vocabulary.codec.encode(['"', "“"]) for token in ids}
        self._quotes = torch.tensor([[blank, *(t for t in quotes if self._vocabulary.texts[t].strip() in ('"', "“"))]])
        encoded = self._vocabulary.codec.encode([_LOOSE_MARK.sub("", text.strip()) for text in latest])
        self._ids = pad_sequence([torch.tensor([blank, *ids[:_MOST_TOKENS], blank]) for ids in encoded], True, blank)

    def _steer(self, step: Step, scores: Scores) -> None:
        table, width = step.tokens, scores.values.shape[1]
        self._own, self._ids, self._quotes = (t.to(step.reply.device) for t in (self._own, self._ids, self._quotes))
        own, ids = (for_each_row(part, step.group) for part in (self._own, self._ids))
        said = (is_among(step.reply, own) & table.starts_word(step.reply)).sum(1, keepdim=True)
        for_words = (1 + 2 * said.clamp(max=2)) * (scores.confidence < SURE)

        # The utterance's first token in any case or a quotation mark, and each token that lengthens a copied run.
        openers = torch.cat([table.tokens_of(table.leading_key[ids[:, 1]]), self._quotes.expand(len(ids), -1)], dim=1)
        is_first = (step.reply == table.blank).all(1, keepdim=True)
        followers, runs = _distinct(ids[:, 1:], _copied_runs(step, ids)[:, :-1])
        tokens = torch.cat([own, openers, followers], dim=1)
        penalties = torch.cat(
            [
                for_words.expand_as(own),
                (2 * (_OPENING_RUN - 1) * is_first).expand_as(openers),
                2 * (runs - 1).clamp(min=0),
            ],
            dim=1,
        )
        inside_word = table.glues[tokens] & table.leaves_open[step.reply[:, -1:]]
        acts = (tokens < min(table.blank, width)) & ~inside_word & ~(step.exempt[:, None] | insists(step, scores))
        scores.add(tokens.clamp(max=width - 1), -self.strength * penalties.float() * acts)


def _copied_runs(step: Step, ids: Tensor) -> Tensor:
    """[rows, utterance]: how many tokens that end the reply also end at each place. Both starts count as a token."""
    keys, blank = step.tokens.leading_key, step.tokens.blank
    recent = pad(step.reply, (_LONGEST_RUN, 0), value=blank)[:, None, -_LONGEST_RUN:].flip(-1)  # latest first
    before = pad(ids, (_LONGEST_RUN - 1, 0), value=blank).unfold(1, _LONGEST_RUN, 1).flip(-1)
    is_in_text = pad(recent[..., :-1] != blank, (1, 0), value=True)
    return ((keys[before] == keys[recent]) & is_in_text).cumprod(-1).sum(-1)


def _distinct(tokens: Tensor, runs: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's tokens in order, with a token's longest run at one of its places and zero at the others."""
    merged = (tokens * (_LONGEST_RUN + 1) + runs).sort().values
    tokens = merged // (_LONGEST_RUN + 1)
    return tokens, merged % (_LONGEST_RUN + 1) * pad(tokens[:, :-1] != tokens[:, 1:], (0, 1), value=True)
