"""Reply under each setting, and keep the best that stays within the limits."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of, require_texts
from hf_relatedness.metrics.names import RELEVANCE
from hf_relatedness.metrics.report import Report
from hf_relatedness.metrics.scorer import Scorer
from hf_relatedness.rater.model import LANGUAGE as RATED_LANGUAGE
from hf_relatedness.replying.responder import Responder
from hf_relatedness.tuning.grid import Point, grid
from hf_relatedness.tuning.limits import Limits

FEWEST_UTTERANCES = 2

_FEWEST_TO_CHECK_ON = 50


@dataclass(frozen=True)
class Trial:
    point: Point | None  # None for the plain model
    scores: dict[str, float]
    broken: list[str]  # the guards that are past their limits

    @property
    def name(self) -> str:
        return str(self.point or "plain")


@dataclass(frozen=True)
class Tuning:
    relevance: str
    limits: Limits
    trials: list[Trial]  # the plain model's first
    best: Trial
    report: Report  # the best beside the plain model
    is_held_out: bool  # whether that report is of other utterances than the search saw


def usual_relevance(responder: Responder) -> str:
    return "quality" if responder.index and responder.index.language == RATED_LANGUAGE else "on-topic"


def tune(
    responder: Responder,
    utterances: Sequence[str],
    points: Sequence[Point] | None = None,
    *,
    relevance: str | None = None,
    limits: Limits | None = None,
    count: int = 200,
    seed: int = 0,
    on_trial: Callable[[Trial], object] | None = None,
    **scoring: Any,
) -> Tuning:
    """Search on `count` utterances drawn at random, and check the winner on as many others if there are enough.

    The baseline is the model alone under greedy search. `scoring` are keywords of `Scorer`.
    """
    require_texts("utterances", utterances)
    require_one_of("relevance", relevance := relevance or usual_relevance(responder), sorted(RELEVANCE))
    require_at_least("count", count, FEWEST_UTTERANCES)
    if responder.index is None:
        raise InputError("a responder with no index has nothing to tune")
    drawn = list(dict.fromkeys(utterance for utterance in utterances if utterance.strip()))
    if len(drawn) < FEWEST_UTTERANCES:
        raise InputError("tuning needs different utterances, and a few hundred to be reliable")
    random.Random(seed).shuffle(drawn)
    searched, held_out, limits = drawn[:count], drawn[count : 2 * count], limits or Limits.usual_for(relevance)

    device = getattr(responder.model, "device", "cpu")  # another engine may have filled the accelerator
    usual: dict[str, Any] = {"index": responder.index, "language": responder.index.language, "device": device}
    scorer = Scorer([relevance, "dist-2"], pool=drawn, model=responder.runtime.name_or_path, **usual | scoring)
    # Tried on two texts, so that what is lacking is known before any time goes into replies.
    if reason := scorer.compare({"": drawn[:2]}, drawn[:2]).left_out.get(relevance):
        raise InputError(f"cannot tune for {relevance}: {reason}")

    def replies(point: Point | None, texts: list[str]) -> list[str]:
        changes = {"strategy": point.strategy, "alpha": point.alpha} if point else {"index": None, "strategy": "greedy"}
        return responder.changed(**changes).reply(texts, seed=seed)

    points = grid(responder.form, None, [responder.usual_preset]) if points is None else points
    for planned in points:
        responder.runtime.require(planned.strategy)
    trials: list[Trial] = []
    written: dict[str, list[str]] = {}
    for point in (None, *points):
        texts = replies(point, searched)
        scores = scorer.compare({"": texts}, searched).scores[""]
        trials.append(Trial(point, scores, limits.broken_by(scores, trials[0].scores) if point else []))
        written[trials[-1].name] = texts
        if on_trial:
            on_trial(trials[-1])
    best = max((trial for trial in trials if not trial.broken), key=lambda trial: trial.scores[relevance])

    is_held_out = best.point is not None and len(held_out) >= min(count, _FEWEST_TO_CHECK_ON)
    finalists = {trial.name: trial.point for trial in (trials[0], best)}
    systems = {name: replies(point, held_out) if is_held_out else written[name] for name, point in finalists.items()}
    report = scorer.compare(systems, held_out if is_held_out else searched, seed=seed)
    return Tuning(relevance, limits, trials, best, report, is_held_out)
