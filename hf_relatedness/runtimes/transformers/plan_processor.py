"""Plans as one logits processor. It adds what only transformers has: beams, and a model to run for the anti-LM."""

from collections.abc import Sequence
from typing import Any

import torch

from hf_relatedness.decoding.draft import Draft
from hf_relatedness.decoding.enhancer import Enhancer
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.processor import BatchScores, ReplyProcessor, Step
from hf_relatedness.decoding.run_tracker import Ids
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.steering import Steering, steer
from hf_relatedness.models.raw_logits import RawLogits
from hf_relatedness.models.rows import PromptCache
from hf_relatedness.runtimes.tensors import host_scores
from hf_relatedness.runtimes.transformers.unconditional import UnconditionalModel


class PlanProcessor(ReplyProcessor):
    """`plans` are one for each prompt. `cache` is for the anti-LM's prompt."""

    def __init__(
        self,
        plans: Sequence[Plan],
        tokenizer: Any,
        model: Any = None,
        prompt_length: int | None = None,
        cache: PromptCache | None = None,
    ) -> None:
        super().__init__(tokenizer, plans[0].form, model, prompt_length)
        self.steerings = [Steering(plan, tokenizer) for plan in plans]
        self._model, self._cache = model, cache
        self._unconditional: dict[tuple[int, ...], UnconditionalModel] = {}  # by prompt
        self._model_logits = RawLogits.of(model) if any(plan.anti_lm_weight for plan in plans) else None

    def _steerings(self, prompts: Ids) -> Sequence[Steering]:
        return self.steerings

    def _steer(self, step: Step, scores: BatchScores) -> None:
        running = enumerate(range(len(step.drafts)) if scores.rows is None else scores.rows)
        if not (rows := {place: row for place, row in running if step.drafts[row].rules}):
            return
        places, drafts = list(rows), [step.drafts[row] for row in rows.values()]
        unguided = self._model_logits.before_guidance(scores.values) if self._model_logits else None
        offsets = None if scores.offset is None else scores.offset[:, 0].tolist()
        with host_scores(scores.values, places) as each:
            for place, own in zip(places, each, strict=True):
                own.offset = offsets[place] if offsets else 0.0
                own.has_rivals = step.group > 1
                own.unguided = None if unguided is None else unguided[place].cpu().numpy()
            self._add_unconditional(drafts, each)
            steer(drafts, each, [row // step.group for row in rows.values()])
            for draft, own in zip(drafts, each, strict=True):
                # Eq. 10: beam search adds up what it is given, so each step takes back the boost of the one before.
                # Sampling ignores a constant per row, so there is no need to know which of the two is running.
                if own.has_rivals and (progress := draft.notes.get(Enhancer)):
                    own.lowered += progress.total_gain + progress.last_gain
        if any(lowered := [own.lowered for own in each]):
            amounts = scores.values.new_zeros(len(scores.values), 1)
            amounts[places, 0] = torch.tensor(lowered, dtype=torch.float32, device=amounts.device)
            scores.values -= amounts
            if scores.offset is not None:
                scores.offset += amounts

    def _add_unconditional(self, drafts: Sequence[Draft], scores: Sequence[Scores]) -> None:
        wanted: dict[tuple[int, ...], list[int]] = {}
        for row, draft in enumerate(drafts):
            if draft.needs_unconditional:
                wanted.setdefault(tuple(draft.plan.unconditional_prompt), []).append(row)
        last, self._unconditional = self._unconditional, {}  # those that are done give their memory back
        for prompt, rows in wanted.items():
            model = last.get(prompt) or UnconditionalModel(self._model, prompt, self.form == "paper", self._cache)
            self._unconditional[prompt] = model
            for row, logits in zip(rows, model.next_logits([drafts[row].tokens for row in rows]), strict=True):
                scores[row].unconditional = logits
