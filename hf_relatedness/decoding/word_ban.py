"""Keep words and phrases out of a reply."""

from functools import lru_cache

import numpy as np

from hf_relatedness.decoding.draft import Draft, Rule
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.tokens.banned_tokens import BannedTokens
from hf_relatedness.tokens.vocabulary import Vocabulary

_compiled = lru_cache(16)(BannedTokens)


class WordBan(Rule):
    """Bans each token that would complete a term of `never`, in any inflection, letter case or splitting into tokens.

    It holds in thinking, code, a refusal and a task's answer too.
    """

    yields = False

    def __init__(self, plan: Plan, vocabulary: Vocabulary) -> None:
        self._banned = _compiled(tuple(plan.never), vocabulary)

    def steer(self, scores: Scores, draft: Draft, note: None) -> None:
        # What looks like thinking may be shown after all, as where a reply speaks of the tag.
        banned = {token for tokens in {draft.tokens, draft.written} for token in self._banned.after(tokens)}
        scores.add(np.fromiter(banned, np.intp), -np.inf)
