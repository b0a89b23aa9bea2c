"""The one reader of dialogue: from a file, a folder, a Hub data set or Python objects."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import LONGEST_TEXT, InputError, require_one_of
from hf_relatedness.base.names import Name, shown
from hf_relatedness.data import scripts, subtitles
from hf_relatedness.data.columns import COLUMNS, Columns
from hf_relatedness.data.containers import TEXT, Header, read_contents
from hf_relatedness.data.data_sets import is_data_set, load_data_set, records_of, split_of
from hf_relatedness.data.folders import dialogue_files
from hf_relatedness.data.layouts import END_OF_TURN, Layouts, marked_turns
from hf_relatedness.data.lines import STANDARD_INPUT
from hf_relatedness.data.turns import ASSISTANTS, USERS, Exchange, Skipped, Turn

PairSource = Name | Iterable[Any]

_HEAD_LINES = 1_000  # in which a script must show itself; a play may open with a long preface


class Dialogues:
    """A source of dialogue, and how to read it. Iterate for (utterance, response); `summary` then says what was read.

    Args:
        source: a file, a folder of them, a Hub data set's name, a `datasets.Dataset`, or pairs, records or dialogues.
        encoding: of text files, if not UTF-8.
        columns: for "utterance", "response", "speaker", "text", "turns" or "dialogue", the column's name where it is
            an unusual one, or its number from 1 in a table with no header.
        split: of a Hub data set, or of a folder whose files are named for their splits; "all" for every file.
        on_read: is given the summary, the first time that the source has been read to its end.
    """

    def __init__(
        self,
        source: PairSource,
        *,
        encoding: str | None = None,
        columns: Mapping[str, str | int] | None = None,
        split: str = "train",
        on_read: Callable[[str], object] | None = None,
    ) -> None:
        self._source = source
        self._encoding = encoding
        self._columns = {role: str(name) for role, name in (columns or {}).items()}
        self._split = split
        self._on_read = on_read
        for role in self._columns:
            require_one_of("a column's role", role, COLUMNS)
        self._path = Path(source) if isinstance(source, str | os.PathLike) else None
        if self._path and not (self._path == STANDARD_INPUT or self._path.exists() or is_data_set(self._path)):
            raise InputError(f"no such file: {source}")
        if not (self._path or isinstance(source, Iterable)):
            raise InputError(f"dialogue is a file, a folder, a data set or a list, not a {type(source).__name__}")
        self.name = "standard input" if self._path == STANDARD_INPUT else str(self._path or "the data")
        self.skipped: Skipped = Counter()
        self._found: dict[str, None] = {}
        self._counts = [0, 0]  # utterances, and those with a response
        self._is_whole = False

    def __iter__(self) -> Iterator[tuple[str, str]]:
        lone = 0
        for utterance, response, _, _, _ in self.exchanges(needs_responses=True):
            if response and not response.isspace() and utterance and not utterance.isspace():
                yield utterance, response
            else:
                lone += response is None
                self.skipped["with no response" if utterance.strip() else "with no utterance"] += 1
                self._counts[0] -= 1
                self._counts[1] -= response is not None
        if lone and not self._counts[0]:
            raise InputError(
                f"{self.name} has single lines and no responses; expected columns such as utterance and response, or "
                "a script (name other columns as in --column response=NAME, or =2 with no header)"
            )

    def exchanges(self, needs_responses: bool = False, of_users: bool = False) -> Iterator[Exchange]:
        """Every utterance, with its response if it has one. A user's answer to an assistant counts if `of_users`."""
        return self._counted(needs_responses, of_users, whole=False)

    def conversations(self) -> Iterator[Exchange]:
        """Each dialogue once: the user's last message, with the turns before it, and the response if it has one."""
        return self._counted(needs_responses=True, of_users=False, whole=True)

    def _counted(self, needs_responses: bool, of_users: bool, whole: bool) -> Iterator[Exchange]:
        self.skipped.clear()
        self._found, self._counts, self._is_whole = {}, [0, 0], whole
        for exchange in self._read(Layouts(Columns(self._columns, needs_responses), self.skipped, whole), of_users):
            self._counts[0] += 1
            earlier = max(map(len, (exchange.system or "", *exchange.history))) if whole else 0
            if len(exchange[0]) > LONGEST_TEXT or len(exchange[1] or "") > LONGEST_TEXT or earlier > LONGEST_TEXT:
                place = f"{self.name}, {'conversation' if whole else 'pair'} {self._counts[0]:,}"
                raise InputError(f"{place}: a text is longer than the limit of {LONGEST_TEXT:,} characters")
            self._counts[1] += exchange.response is not None
            yield exchange
        if self._on_read and self._counts[0]:
            self._on_read(self.summary)
            self._on_read = None

    @property
    def can_be_read_twice(self) -> bool:
        """Not so a pipe."""
        return self._path is not None and (self._path.is_file() or self._path.is_dir() or is_data_set(self._path))

    @property
    def summary(self) -> str:
        utterances, pairs = self._counts
        unit = "conversation" if self._is_whole else "pair" if pairs == utterances else "line"
        read = f"{utterances:,} {unit}{'s' * (utterances != 1)}"
        skipped = ", ".join(f"{count:,} {reason}" for reason, count in self.skipped.items())
        return f"Read {read} from {self.name} ({'; '.join(self._found) or 'empty'})." + f" Skipped {skipped}." * bool(
            skipped
        )

    def _read(self, layouts: Layouts, of_users: bool) -> Iterator[Exchange]:
        if self._path is None:
            parts: Iterable[Iterable[Exchange]] = [self._objects(self._source, layouts)]
        elif is_data_set(self._path):
            parts = [self._objects(load_data_set(self._path, self._split), layouts)]
        else:
            files = dialogue_files(self._path, self._split, self.skipped) if self._path.is_dir() else [self._path]
            parts = (self._file(path, layouts) for path in files)
        for part in parts:
            has_assistant = False
            for exchange in part:
                if exchange.speaker and not of_users:
                    has_assistant = has_assistant or exchange.speaker.lower() in ASSISTANTS
                    if has_assistant and exchange.speaker.lower() in USERS:
                        continue
                yield exchange

    def _objects(self, items: Any, layouts: Layouts) -> Iterator[Exchange]:
        yield from layouts.exchanges(enumerate(records_of(split_of(items, self._split)), 1), "item")
        self._found |= layouts.found

    def _file(self, path: Path, layouts: Layouts) -> Iterator[Exchange]:
        is_numbered = bool(self._columns) and all(map(str.isdecimal, self._columns.values()))
        contents = read_contents(
            path, Header(None if is_numbered else layouts.columns.rank, layouts.columns.wanted), self._encoding
        )
        if contents.container == TEXT:
            yield from self._text((line for _, line in contents.items), layouts)
            return
        layouts.found.clear()
        yield from layouts.exchanges(contents.items, f"{path}, {contents.unit}")
        self._found |= {f"{contents.container} of {layout}": None for layout in layouts.found}

    def _text(self, lines: Iterator[str], layouts: Layouts) -> Iterator[Exchange]:
        head = list(islice(lines, _HEAD_LINES))
        lines = chain(head, lines)
        turns: Iterable[Turn | None]
        if any(END_OF_TURN in line for line in head):
            dialogues = (marked_turns(line.strip()) for line in lines if line.strip())
            layout = f"{END_OF_TURN} dialogues"
            turns = (turn for texts in dialogues for turn in (*(Turn(None, text) for text in texts), None))
        elif subtitles.are_subtitles(head):
            layout, turns = "subtitles", subtitles.subtitle_turns(lines, self.skipped)
        elif scripts.is_script(head):
            layout, turns = "script", scripts.script_turns(lines, head, self.skipped)
        else:
            self._found["plain lines"] = None
            return (Exchange(line.strip()) for line in lines if line.strip())
        self._found[layout] = None
        return layouts.of_turns(turns)


def as_dialogues(source: PairSource, encoding: str | None = None) -> Dialogues:
    return source if isinstance(source, Dialogues) else Dialogues(source, encoding=encoding)


def public_name(source: object) -> str | None:
    """For a card: a Hub data set's name, or a file's without its folders. Data in memory has none."""
    source = source._source if isinstance(source, Dialogues) else source
    return shown(source) if isinstance(source, str | os.PathLike) and Path(source) != STANDARD_INPUT else None


def read_exchanges(source: PairSource) -> Iterator[Exchange]:
    return as_dialogues(source).exchanges()


def read_pairs(source: PairSource) -> Iterator[tuple[str, str]]:
    return iter(as_dialogues(source))
