"""How one reply is to be steered. It is plain data, which can be sent to an engine in another process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hf_relatedness.base.forms import Form
from hf_relatedness.index.explanation import Fact


@dataclass(frozen=True)
class Plan:
    """A strength of zero leaves its rule out, so `Plan()` is the model alone."""

    form: Form = "default"
    language: str = "en"
    message: str = ""  # the user's latest
    never: Sequence[str] = ()
    may_decline: bool = False  # whether the rules wait while the reply may be a refusal
    related: Mapping[str, float] = field(default_factory=dict)  # word -> the r of eq. 6
    alpha: float = 0.0
    anti_lm_weight: float = 0.0
    anti_lm_words: int = 0
    unconditional_prompt: Sequence[int] = ()
    repetition: float = 0.0
    echo: float = 0.0
    short_reply: float = 0.0
    endings: Sequence[int] = ()  # the tokens that end a reply
    facts: Sequence[Fact] = ()  # for the prompt
    earlier_turns: Sequence[str] = ()  # the model's, which are not to come back
    begun: Sequence[int] = ()  # the reply's tokens with which the prompt ends
    branch: int = 0  # the rank, from 1, of the word with which to go on
    varied_words: int = 0
    varied_seed: int = 0
    may_rerank: bool = False  # false for a task, a plain request, or a message with no related words
