"""Why a word counts as related to an utterance."""

from dataclasses import dataclass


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
