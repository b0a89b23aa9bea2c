"""A reply that is chosen a sentence at a time: the engine writes a few ways on, and the rater picks one.

Each way is a job of its own, so any engine can run them, and a sentence is streamed as soon as it is chosen.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from rapidfuzz import fuzz

from hf_relatedness.decoding.plan import Plan
from hf_relatedness.intent.refusal import are_declining
from hf_relatedness.rater.model import Rater
from hf_relatedness.runtimes.base import Job
from hf_relatedness.text.words import fold
from hf_relatedness.tokens.sentence_ends import ends_sentence
from hf_relatedness.tokens.vocabulary import Vocabulary

_FEWEST_TOKENS = 5  # "Oh no!" goes with the sentence after it
_CUT_SHORT, _SAID_BEFORE = 0.3, 1.0  # off a merit
_ALIKE = 75  # percent of two sentences' letters
_SENTENCE = re.compile(r"[^.!?\n]{12,}")
_LAID_OUT = re.compile(r"[\n`{]")


@dataclass
class SentenceChoice:
    """
    Args:
        whole: the job of the whole reply, which no engine sees.
        is_brief: whether the prompt asks for a sentence or two. Otherwise the model alone decides where to end.
        boosts_all: whether the model's first choice is boosted too, as for a topic. It reads better without.
        submit: hands jobs to the engine.
    """

    whole: Job
    turns: Sequence[str]
    vocabulary: Vocabulary
    is_brief: bool
    boosts_all: bool
    submit: Callable[[list[Job]], object]
    _chosen: list[int] = field(default_factory=list)

    def openings(self) -> list[Job]:
        """The first is the model's own. If it is the only one, the model writes its whole reply."""
        if (count := self.whole.strategy.opening_branches) == 1:
            return self._parts([0], self._after_own_reply, is_rest=True)
        return self._parts([0, *range(2, count + 1)], self._after_opening)

    def _after_own_reply(self, ways: list[list[int]]) -> None:
        """A chosen sentence reads no better than a larger model's own second one, but better than none."""
        (own,) = ways
        is_one = self._is_past_a_sentence(own) and not any(self._is_past_a_sentence(own[:n]) for n in range(len(own)))
        if self.is_brief and is_one and own[-1] in self.whole.stops and not self._is_refusal(own):
            self._branch_after(own[:-1])
        else:
            self.whole.finish(own)

    def _after_opening(self, ways: list[list[int]]) -> None:
        if self._is_refusal(own := ways[0]):
            self._go_on(own)
        else:  # its "No" must not become a "Yes"
            self._branch_after(own if own and self.vocabulary[own[0]].is_protected else self._best(ways))

    def _is_refusal(self, tokens: list[int]) -> bool:
        return self.whole.plan.may_decline and are_declining([tokens], self.vocabulary, self.whole.plan.language)[0]

    def _branch_after(self, opening: list[int]) -> None:
        if self._take(opening):
            ranks = range(2, self.whole.strategy.branches + 1)
            self.submit(self._parts([int(self.is_brief), *ranks], self._after_second))

    def _after_second(self, ways: list[list[int]]) -> None:
        if self.whole.is_unwanted:
            self.whole.finish(self._chosen)
            return
        own_end = ways[0] and ways[0][0] in self.whole.stops
        ending = ways[0] if own_end else list(self.whole.plan.endings[:1])
        ways = [way for way in ways if way and way[0] not in self.whole.stops]
        if not self.is_brief:
            self._go_on(ending if own_end else self._best(ways))
        elif _LAID_OUT.search(self._text([*self._chosen, *(way := self._best([ending, *ways]))])):
            self._go_on(way)  # a list does not end with its first item
        elif self._take(way):
            self.whole.finish([*self._chosen, *ending])

    def _go_on(self, way: list[int]) -> None:
        """With no more choices."""
        if self._take(way):
            self.submit(self._parts([0], lambda ways: self.whole.finish([*self._chosen, *ways[0]]), is_rest=True))

    def _take(self, way: list[int]) -> bool:
        """False if that ends the reply."""
        self._chosen += way
        if not way or self.whole.is_unwanted:
            self.whole.finish(self._chosen)
            return False
        return not self.whole.advance(self._chosen)

    def _parts(self, ranks: list[int], then: Callable[[list[list[int]]], None], is_rest: bool = False) -> list[Job]:
        whole, begun = self.whole, list(self._chosen)
        found: dict[int, list[int]] = {}

        def is_complete(tokens: list[int]) -> bool:
            return not is_rest and self._is_past_a_sentence(tokens)

        def trimmed(tokens: list[int]) -> list[int]:
            return tokens[:-1] if is_complete(tokens) else tokens

        def collect(place: int, candidates: list[list[int]]) -> None:
            found[place] = trimmed(candidates[0])
            if len(found) == len(ranks):
                then([found[place] for place in sorted(found)])

        def follow(tokens: list[int], _: bool) -> None:
            if whole.on_token:  # an end may yet be taken back
                whole.on_token([*begun, *(token for token in trimmed(tokens) if token not in whole.stops)], False)

        strategy = replace(whole.strategy, generation={**whole.strategy.generation, "min_new_tokens": int(not begun)})
        return [
            Job(
                [*whole.prompt, *begun],
                replace(self._plan(rank), begun=begun),
                strategy,
                whole.stops,
                whole.limit - len(begun),
                whole.stopped,
                follow if ranks == [0] else None,
                partial(collect, place),
                whole,
                is_complete,
            )
            for place, rank in enumerate(ranks)
        ]

    def _plan(self, rank: int) -> Plan:
        """Only the model's own opening can be a refusal. Beside a choice, the rules on echo and length do harm."""
        plan = self.whole.plan
        plan = replace(plan, branch=rank, may_decline=plan.may_decline and not rank, echo=0, short_reply=0)
        return plan if rank > 1 or self.boosts_all else replace(plan, alpha=0, repetition=0)

    def _is_a_sentence(self, tokens: list[int]) -> bool:
        return len(tokens) >= _FEWEST_TOKENS and ends_sentence(tokens, self.vocabulary)

    def _is_past_a_sentence(self, tokens: list[int]) -> bool:
        """Only the token after a full stop tells "Node." from "Node.js"."""
        if not self._is_a_sentence(tokens[:-1]):
            return False
        return tokens[-1] in self.whole.stops or self.vocabulary[tokens[-1]].text[:1].isspace()

    def _best(self, ways: list[list[int]]) -> list[int]:
        if len(ways) < 2 or self.whole.is_unwanted:
            return next(iter(ways), [])
        so_far = self._text(self._chosen)
        replies = [self._text([*self._chosen, *way]) for way in ways]
        merits = Rater.loaded().chances([self.turns] * len(ways), replies).sum(1)  # the expected rating, up to 2
        said = _SENTENCE.findall(fold("\n".join([*self.whole.plan.earlier_turns, so_far])))
        for place, (way, reply) in enumerate(zip(ways, replies, strict=True)):
            new = _SENTENCE.findall(fold(reply[len(so_far) :]))
            merits[place] -= _SAID_BEFORE * any(fuzz.ratio(a, b) >= _ALIKE for a in new for b in said)
            merits[place] -= _CUT_SHORT * bool(way and not (way[-1] in self.whole.stops or self._is_a_sentence(way)))
        return ways[int(merits.argmax())]

    def _text(self, tokens: list[int]) -> str:
        return self.vocabulary.codec.decode([[token for token in tokens if token not in self.whole.stops]])[0].strip()
