"""Several processors as one, so that a step is worked out and its scores are copied only once."""

from collections.abc import Sequence
from typing import Any

from hf_relatedness.decoding.processor import ReplyProcessor
from hf_relatedness.decoding.scores import Scores
from hf_relatedness.decoding.step import Step
from hf_relatedness.forms import Form
from hf_relatedness.intent.wishes import Wishes


class Joined(ReplyProcessor):
    def __init__(
        self,
        processors: Sequence[ReplyProcessor],
        tokenizer: Any,
        form: Form,
        model: Any,
        wishes: Sequence[Wishes],
        language: str,
    ) -> None:
        super().__init__(tokenizer, form, model, None, len(wishes), language)
        self.processors = processors
        self.obey(wishes)

    def _steer(self, step: Step, scores: Scores) -> None:
        for processor in self.processors:
            processor.act(step, scores)
