"""The README of a repository. It is made of names, settings and scores, and holds no text of the data."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hf_relatedness.base import text_tables

INSTALL = (
    "It needs `hf-relatedness`, which is not on PyPI: install it from its repository, with `pip install .` in a clone."
)


@dataclass(frozen=True)
class Card:
    """`summary`, `usage` and `about` are Markdown. Every other text is shown as it is."""

    summary: str
    snippet: str  # Python, with REPO for the repository's name
    usage: str = INSTALL
    data: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by system, then metric
    metadata: Mapping[str, Any] = field(default_factory=dict)
    tags: Sequence[str] = ()

    def text(self, repo_id: str, about: str = "") -> str:
        metadata = {"tags": ["hf-relatedness", *self.tags], **self.metadata}
        head = "".join(
            f"{name}: {json.dumps(value, default=str)}\n" for name, value in metadata.items() if value is not None
        )
        parts = [
            f"---\n{head}---",
            f"# {text_tables.escaped(repo_id.rpartition('/')[2])}",
            self.summary,
            about,
            "## Use",
        ]
        parts += [self.usage, f"```python\n{self.snippet.replace('REPO', json.dumps(repo_id)).strip()}\n```"]
        settings = {"data": self.data, **self.settings}
        if rows := [[name, str(value)] for name, value in settings.items() if value is not None]:
            parts += ["## Made with", text_tables.markdown([["Setting", "Value"], *rows])]
        if self.scores:
            metrics = dict.fromkeys(metric for own in self.scores.values() for metric in own)
            rows = [
                [name, *(f"{own[name]:.2f}" if name in own else "" for own in self.scores.values())] for name in metrics
            ]
            parts += [
                "## Scores",
                text_tables.markdown([["Metric", *self.scores], *rows]),
                "They are automatic proxies.",
            ]
        return "\n\n".join(filter(None, parts)) + "\n"
