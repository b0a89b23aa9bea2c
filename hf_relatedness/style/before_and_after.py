"""How a style turned out: the base model's replies to small talk beside the styled ones, and their scores."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hf_relatedness.base import text_tables
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.metrics.names import METRICS
from hf_relatedness.metrics.report import Report, figure
from hf_relatedness.metrics.scorer import Scorer
from hf_relatedness.replying.responder import Responder
from hf_relatedness.style.cues import small_talk

_UTTERANCES, _SHOWN, _TOKENS = 64, 5, 40
_METRICS = ("in-style", "relevant", "distinct-replies", "opening", "copied", "echo")


class BeforeAndAfter(NamedTuple):
    utterances: list[str]
    before: list[str]  # the base model alone
    after: list[str]  # the style, steered as `reply` would
    report: Report

    def __str__(self) -> str:
        lines = []
        for texts in list(zip(self.utterances, self.before, self.after, strict=True))[:_SHOWN]:
            lines += [label + text for label, text in zip(("", "  before: ", "  after:  "), texts, strict=True)]
        scores = self.report.scores
        rows = [
            [METRICS[name], *(figure(name, own[name]) for own in scores.values())] for name in self.report.signatures
        ]
        notes = [
            f"Percentages of {len(self.utterances)} replies to small talk; they are proxies.",
            *self.report.notes(),
        ]
        table = text_tables.aligned([["", *scores], *rows])
        return "\n".join([*map(text_tables.plain, lines), "", table, "", *map(text_tables.plain, notes)])


def split_small_talk(language: str) -> tuple[list[str], list[str]]:
    """For cues, and for the comparison."""
    talk = small_talk(language)
    random.Random(0).shuffle(talk)
    return talk[_UTTERANCES:], talk[:_UTTERANCES]


def before_and_after(
    base: tuple[Any, Any], style: Path, lines: Sequence[str], index: RelatednessIndex, system: str | None
) -> BeforeAndAfter:
    others, asked = split_small_talk(index.language)
    plain = Responder(*base, None, system=system, max_new_tokens=_TOKENS, batch_size=_UTTERANCES)
    before, unstyled = plain.reply(asked), plain.reply(others[:_UTTERANCES])
    scorer = Scorer(
        _METRICS, language=index.language, pool=others, style_lines=lines, other_lines=unstyled, index=index
    )
    # An encoder may not both steer and score, as the default Japanese one would.
    steering = None if scorer.steers_with_own_encoder(index.language) else index
    scorer.index = steering
    after = plain.changed(index=steering).in_style(style).reply(asked)
    statistics = scorer.statistics({"before": before, "after": after}, asked, None, _METRICS)
    return BeforeAndAfter(asked, before, after, Report.of(*statistics))
