"""What the rest of the package needs of an engine."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from typing import Any, ClassVar

from hf_relatedness.base.errors import InputError
from hf_relatedness.decoding.plan import Plan
from hf_relatedness.decoding.strategies import STRATEGIES, Strategy
from hf_relatedness.tokens.prompts import ModelTraits

_SAMPLING = ("do_sample", "temperature", "top_k", "top_p", "min_new_tokens")
_PATIENCE = 0.01  # seconds, after which a thread looks whether another has finished its jobs for it


@dataclass(eq=False)
class Job:
    """One request, for which an engine writes `strategy.rows` candidates."""

    prompt: list[int]
    plan: Plan
    strategy: Strategy
    stops: Collection[int]
    limit: int  # tokens
    stopped: threading.Event
    on_token: Callable[[list[int], bool], object] | None  # gets the tokens so far, and whether they are all
    on_end: Callable[[list[list[int]]], Any]  # gets the candidates, and makes the result of them
    whole: "Job | None" = None  # the job of which it writes a part
    is_complete: Callable[[list[int]], bool] | None = None  # whether these tokens are all of that part
    result: Future[Any] = field(default_factory=Future)
    _candidates: list[list[int]] = field(default_factory=list)

    def advance(self, tokens: list[int]) -> bool:
        """Call with a candidate's tokens after each new one. True if that was its last."""
        is_complete = tokens[-1] in self.stops or (self.is_complete and self.is_complete(tokens))
        if is_complete or len(tokens) >= self.limit or self.is_unwanted:
            self.finish(tokens)
            return True
        self._tell(self.on_token, tokens, False)
        return False

    def finish(self, tokens: list[int]) -> None:
        self._tell(self.on_token, tokens, True)
        self._candidates.append(tokens)
        if len(self._candidates) == self.strategy.rows:
            self._tell(lambda: self.result.set_result(self.on_end(self._candidates)))

    def fail(self, error: BaseException) -> None:
        if not self.result.done():
            self.result.set_exception(error)
            if self.whole:
                self.whole.fail(error)

    @property
    def is_unwanted(self) -> bool:
        return self.stopped.is_set() or self.result.done() or bool(self.whole and self.whole.is_unwanted)

    def _tell(self, listener: Callable[..., object] | None, *news: Any) -> None:
        try:
            if listener and not self.result.done():
                listener(*news)
        except Exception as error:  # one caller's fault must not end the others' replies
            self.fail(error)


class Runtime(ABC):
    """A loaded model on an engine. Threads can share it."""

    name: ClassVar[str]
    has_unconditional_pass: ClassVar[bool] = True  # for the anti-LM
    batches_continuously: ClassVar[bool] = True  # whether jobs join a batch that is running

    def __init__(self, name_or_path: str, tokenizer: Any, traits: ModelTraits) -> None:
        self.name_or_path, self.tokenizer, self.traits = name_or_path, tokenizer, traits
        self.submitting = threading.RLock()  # held while jobs are made and submitted
        self._stepping = threading.Lock()
        self._stepper: int | None = None  # the thread that holds that

    @abstractmethod
    def submit(self, jobs: Sequence[Job], seed: int | None, batch_size: int, cache_key: Hashable) -> None:
        """Take on jobs of one strategy. Those with the same `cache_key` are likely to begin as the last did."""

    @property
    @abstractmethod
    def is_busy(self) -> bool:
        """Whether any job is left for `step`."""

    @abstractmethod
    def _step(self) -> None:
        """Take all jobs a token further. If it cannot, it fails them."""

    def step(self) -> None:
        if self._stepper == threading.get_ident():
            raise InputError(f"on {self.name}, on_text and on_reply cannot wait for a reply; ask from another thread")
        if self._stepping.acquire(timeout=_PATIENCE):
            try:
                self._stepper = threading.get_ident()
                self._step()
            finally:
                self._stepper = None
                self._stepping.release()

    def results(self, jobs: Sequence[Job]) -> list[Any]:
        """Step until they are done. That takes other threads' jobs along."""
        try:
            for job in jobs:
                while not job.result.done():
                    self.step()
                job.result.result()
        finally:
            for job in jobs:
                job.fail(CancelledError())
        return [job.result.result() for job in jobs]

    def batch_size(self, strategy: Strategy) -> int:
        return 32

    @classmethod
    def lacking(cls, strategy: Strategy) -> str | None:
        """What it needs of an engine that writes each candidate by itself, as all but transformers do."""
        needs = {
            "beam search": strategy.beams > 1 or strategy.groups > 1,
            "the likelihood of a given text": strategy.rerank == "mmi-bidi",
            "a second pass for the anti-LM": strategy.anti_lm and not cls.has_unconditional_pass,
            **{f"generate()'s {name}": True for name in strategy.generation if name not in (*_SAMPLING, "num_beams")},
        }
        return next((need for need, is_needed in needs.items() if is_needed), None)

    def require(self, strategy: Strategy) -> None:
        if lacking := self.lacking(strategy):
            name = next((name for name, preset in STRATEGIES.items() if preset == strategy), "that was given")
            raise InputError(
                f"the strategy {name} needs {lacking}, which the runtime {self.name} lacks; "
                "choose another --strategy, or --runtime transformers"
            )
