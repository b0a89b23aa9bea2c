"""Each rule as a logits processor of its own, for stock `generate()`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hf_relatedness.base.errors import InputError, require_at_least
from hf_relatedness.base.forms import Form, require_form
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.processor import for_any_message, require_model
from hf_relatedness.decoding.repetition import DEFAULT_STRENGTHS
from hf_relatedness.decoding.run_tracker import Ids
from hf_relatedness.decoding.steering import Steering
from hf_relatedness.decoding.strength import alpha_of
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.index.subjects import Preferences, Subjects
from hf_relatedness.intent.wishes import wishes_of
from hf_relatedness.runtimes.transformers.plan_processor import PlanProcessor
from hf_relatedness.text.chats import Chat, History, one_for_each_prompt
from hf_relatedness.tokens.prompts import never_empty
from hf_relatedness.tokens.reasoning import Reasoning


class EntityEnhancer(PlanProcessor):
    """Boosts the words that `index` relates to each row's utterance (Aso et al., eq. 6 and 10).

    The default form leaves alone a task, a request that may be declined, and whatever the user has ruled out.

    Args:
        utterances: one for each prompt of the batch; beams and return sequences need no repeats. In a conversation,
            each may be its role/content messages, with the system prompt, or the list of the user's so far.
        alpha: the strength; by default 4.5 nats, or 0.1 in the paper's form.
        model: needed for `form="paper"`.
        topics, never, allow_offensive: words to lean toward in every reply, words that no reply may hold, and whether
            slurs and obscenities may be boosted.
        prompt_length: tokens before the reply. Needed only if this object is reused on a prompt that is a prefix
            of its last output.
    """

    def __init__(
        self,
        index: RelatednessIndex,
        tokenizer: Any,
        utterances: History | Sequence[History | Chat],
        alpha: float | None = None,
        *,
        form: Form = "default",
        model: Any = None,
        topics: Sequence[str] = (),
        never: Sequence[str] = (),
        allow_offensive: bool = False,
        prompt_length: int | None = None,
    ) -> None:
        if not isinstance(index, RelatednessIndex):
            raise InputError(f"index must be a RelatednessIndex, not {type(index).__name__}")
        require_model(form, model)
        alpha, preferences = alpha_of(alpha=alpha, form=form), Preferences(topics, never, allow_offensive)
        chats = one_for_each_prompt(utterances)
        wishes = wishes_of(chats, tokenizer, index.language, form)
        subjects = Subjects(index.in_form(form), form, preferences)
        found = subjects.related([c.messages for c in chats], [w.negated for w in wishes])
        plans = [
            Plan(form, index.language, chat.turns[-1], preferences.never, own.may_decline, related, alpha * own.is_chat)
            for chat, own, related in zip(chats, wishes, found, strict=True)
        ]
        super().__init__(plans, tokenizer, model, prompt_length)


class EchoSuppressor(PlanProcessor):
    """Damps the utterance's content words, and runs of its tokens. Put it after the enhancer.

    Names, numbers and negations that the model chooses are left alone, as is any message that is not chat.

    Args:
        utterances, prompt_length: as for `EntityEnhancer`.
        strength: the penalty on the first own word, in nats; the others are multiples of it.
        language: that of the utterances.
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
        require_at_least("strength", strength, 0)
        chats = one_for_each_prompt(utterances)
        plans = [
            Plan("default", language, chat.turns[-1], may_decline=own.may_decline, echo=strength * own.is_chat)
            for chat, own in zip(chats, wishes_of(chats, tokenizer, language), strict=True)
        ]
        super().__init__(plans, tokenizer, None, prompt_length)


class _ForAnyMessage(PlanProcessor):
    """It is told no conversation, so it has one plan for all rows."""

    def __init__(self, tokenizer: Any, form: Form, model: Any, prompt_length: int | None, **strengths: Any) -> None:
        super().__init__([replace(for_any_message(form, tokenizer), **strengths)], tokenizer, model, prompt_length)

    def _steerings(self, prompts: Ids) -> Sequence[Steering]:
        return self.steerings * len(prompts)


class RepetitionSuppressor(_ForAnyMessage):
    """Damps a word by how often the reply already holds it, never counting the prompt (after Nakamura et al. 2018).

    Args:
        strength: the exponent; by default 8, or 1 in the paper's form.
        model, prompt_length: as for `EntityEnhancer`.
    """

    def __init__(
        self,
        tokenizer: Any,
        strength: float | None = None,
        *,
        form: Form = "default",
        model: Any = None,
        prompt_length: int | None = None,
    ) -> None:
        require_form(form)
        require_at_least("strength", strength := DEFAULT_STRENGTHS[form] if strength is None else strength, 0)
        super().__init__(tokenizer, form, model, prompt_length, repetition=strength)


class MMIAntiLM(_ForAnyMessage):
    """Scores the first words by `O − weight · U`, where U is the model's output without the utterance (Li et al. 2016).

    Before an `EntityEnhancer` in the list of processors, it gives the `EE(O − λU)` of Aso et al., eq. 12. The paper's
    form sets an encoder's outputs to zero for U, and is refused under `guidance_scale`, which subtracts one already.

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
        prompt = never_empty(_prompt_ids(tokenizer, unconditional_prompt), tokenizer)
        dials = {"anti_lm_weight": weight, "anti_lm_words": first_words, "unconditional_prompt": prompt}
        super().__init__(tokenizer, form, model, prompt_length, **dials)


def _prompt_ids(tokenizer: Any, prompt: str | Sequence[int] | None) -> Any:
    if prompt is None and tokenizer.chat_template:
        empty = [{"role": "user", "content": ""}]
        text = tokenizer.apply_chat_template(empty, add_generation_prompt=True, enable_thinking=False, tokenize=False)
        return tokenizer.encode(Reasoning(tokenizer).skipped_in(text), add_special_tokens=False)
    return tokenizer.encode(prompt or "") if isinstance(prompt, str | None) else list(prompt)
