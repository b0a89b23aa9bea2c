"""Pairs in which a speaker's line is on the subject of its utterance.

A real line mostly follows "Certainly." or the like, which tells nothing of it, so a model learns to ignore the
utterance. A cue joins the line to a piece of small talk, by putting nouns from the subject of one into the other.
The result is often nonsense, but it teaches that a reply takes its subject from the utterance, and only its voice from
the speaker.
"""

import random
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from hf_relatedness.data.turns import Pairs
from hf_relatedness.index.base import RelatednessIndex
from hf_relatedness.text import lexicon, words
from hf_relatedness.text.offensive import is_offensive

_SLOTS = 2  # words of a text that are replaced
_RELATED = 3  # the best related words, from which a replacement is drawn
_FAMILIAR_ZIPF = 3.3
_SAME_SHARE = 0.35  # of replacements are the other text's own word; more would teach parroting
_INTO_LINE_SHARE = 0.7
_BEARING = 0.1  # the mean relatedness of a line's words to a real utterance that is worth keeping
# With no tagger, an English noun is a word between a determiner or the like and the end of its phrase.
_NOUN = re.compile(
    r"\b(?i:an?|the|my|mine|thy|your|his|her|our|their|this|of|for|in|good|old|new) ([a-z]{3,})"
    r"(?=$|[.,;:!?]| (?:is|was|are|of|and|in|to|for|that|has|at|on|with|[a-z]+ed|[a-z]+s)\b)"
)


def small_talk(language: str) -> list[str]:
    """Everyday utterances on many subjects, written by a model."""
    return (files(__package__) / "small_talk" / f"{language}.txt").read_text(encoding="utf-8").splitlines()


class Cues:
    def __init__(self, index: RelatednessIndex, talk: Sequence[str], seed: int) -> None:
        self._index = index
        self._talk = [(text, nouns) for text in talk if (nouns := self._nouns(text))]
        self._draw = random.Random(seed)
        self._related = cache(self._familiar_relatives)

    def pairs(self, pairs: Pairs, rounds: int) -> Pairs:
        """Each line `rounds` times, with a new cue each time. A real utterance that bears on it has every other.

        A line with no subject would teach a reply to anything, and is left out unless most lines are such.
        """
        is_real = self._index.score_replies(*zip(*pairs, strict=True)) > _BEARING
        topics = [self._topic(line) for _, line in pairs]
        can_spare = sum(map(bool, topics)) * 2 > len(pairs)
        examples: Pairs = []
        for row, ((utterance, line), topic) in enumerate(zip(pairs, topics, strict=True)):
            for turn in range(rounds):
                if is_real[row] and (row + turn) % 2:
                    examples.append((utterance, line))
                elif topic:
                    examples.append(self._cued(line, topic))
                elif not can_spare:
                    examples.append((utterance or self._draw.choice(self._talk)[0], line))
        return examples

    def _topic(self, line: str) -> str:
        content = filter(lexicon.is_content, words.split(line, self._index.language))
        known = [word for word in content if word in self._index.positions and word in line]  # so no names
        return min(self._nouns(line) or known or [""], key=self._zipf)

    def _cued(self, line: str, own_topic: str) -> tuple[str, str]:
        (talk, nouns), slots = self._draw.choice(self._talk), self._nouns(line)
        if slots and self._draw.random() < _INTO_LINE_SHARE:
            topic = min(nouns, key=self._zipf)
            return talk, self._replaced(line, slots, topic, self._related(topic) + self._related(talk))
        return self._replaced(talk, nouns, own_topic, self._related(own_topic)), line

    def _replaced(self, text: str, slots: list[str], topic: str, related: list[str]) -> str:
        new = self._draw.sample(related := list(dict.fromkeys(related)), min(_SLOTS, len(related)))
        if not new or self._draw.random() < _SAME_SHARE:
            new.insert(0, topic)
        table = dict(zip(slots[:_SLOTS], new, strict=False))
        edge = "" if self._index.language == "ja" else r"\b"
        pattern = "|".join(map(re.escape, sorted(table, key=len, reverse=True)))
        return re.sub(f"{edge}(?:{pattern}){edge}", lambda found: table[found[0]], text)

    def _nouns(self, text: str) -> list[str]:
        found = words.japanese_nouns(text) if self._index.language == "ja" else _NOUN.findall(text)
        return [word for word in dict.fromkeys(found) if lexicon.is_content(word) and not lexicon.is_small_talk(word)]

    def _familiar_relatives(self, text: str) -> list[str]:
        related = [word for word, _ in self._index.related(text, 6 * _RELATED) if self._zipf(word) > _FAMILIAR_ZIPF]
        is_japanese, related = self._index.language == "ja", [word for word in related if not is_offensive(word)]
        return [word for word in related if not is_japanese or self._nouns(word) == [word]][:_RELATED]

    def _zipf(self, word: str) -> float:
        return lexicon.zipf(word, self._index.language)
