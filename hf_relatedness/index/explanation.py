"""Why a word counts as related to an utterance, and what a graph says of it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


class Fact(NamedTuple):
    """An edge of a graph, as its owner wrote it."""

    head: str
    relation: str
    tail: str

    def __str__(self) -> str:
        return f"{self.head} {in_words(self.relation)} {self.tail}"


def in_words(relation: str) -> str:
    return _BETWEEN_WORDS.sub(" ", relation).lower()


@dataclass(frozen=True)
class Explanation:
    word: str
    source: str  # the utterance word that it is most related to
    score: float
    path: tuple[tuple[str, str, str], ...] = ()  # graph edges (head, relation, tail), in order from source to word

    def __str__(self) -> str:
        route = here = self.source
        for head, relation, tail in self.path:
            arrow, here = (f"-{relation}->", tail) if head == here else (f"<-{relation}-", head)
            route += f" {arrow} {here}"
        return f"{self.word} ({self.score:.2f}): {route if self.path else f'from {self.source}'}"
