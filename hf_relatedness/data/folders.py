"""Which files of a folder are read: all that can hold dialogue, or one split's, where the names mark splits."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hf_relatedness.base.errors import InputError
from hf_relatedness.data.containers import EXTENSIONS
from hf_relatedness.data.lines import extension
from hf_relatedness.data.turns import Skipped

EVERY_SPLIT = "all"  # as in `datasets`

_NOT_DATA = re.compile(r"[._~]|(?:readme|licen[cs]e|dataset_infos?|dataset_dict)\.", re.IGNORECASE)
_SPLIT = re.compile(r"(?<![a-z])(train|test|e?val|dev)(?:ing|id|idation|uation)?(?:[-_ ]?(?:set|data|split))?(?![a-z])")
_ARTICLE = re.compile(r"(?<![a-z])(?:the|an?)[-_ .]$")
_NUMBERING = re.compile(r"(?:of|part|shard)?[-_ .]?[a-z]*\d[a-z\d]*")  # a shard, a size, a version or a hash
_SHARD = re.compile(r"\d-of-\d")
_BESIDE_SPLITS = re.compile(
    r"(?:vocab(?:ulary)?|meta(?:data)?|labels|stat(?:istic)?s|config|info|schema|ontology|sample_submission|all|full)\."
)


class _Label(NamedTuple):
    """A split's word in the name of a file or a subfolder, where it may or may not mean the split."""

    split: str
    pattern: tuple[Path, str, str]  # the folder, and what stands before and after the word
    is_whole_name: bool
    is_at_an_end: bool


def dialogue_files(folder: Path, split: str, skipped: Skipped) -> list[Path]:
    """Those that are left out are counted in `skipped`."""
    found = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    found = [name for name in found if not any(map(_NOT_DATA.match, name.parts))]
    names = [name for name in found if extension(name) in EXTENSIONS]
    if not names:
        raise InputError(f"{folder} has no dialogue files: none ends in {', '.join(sorted(EXTENSIONS))}")
    _count(skipped, [name for name in found if extension(name) not in EXTENSIONS], "of a kind that is not read")
    if split != EVERY_SPLIT and (splits := _splits(folder, names)):
        wanted = next((label.split for label in _labels(Path(split))), split)
        if wanted not in splits.values():
            raise InputError(f"{folder} has files for splits, but none for {split!r}; name a file, or give --split")
        if others := [name for name in names if name not in splits]:
            warnings.warn(f"{folder} is read by its splits, which leaves out {_listed(others)}", stacklevel=2)
        _count(skipped, [name for name in names if splits.get(name) != wanted], f"outside the {split} split")
        names = [name for name in names if splits.get(name) == wanted]
    return [folder / name for name in names]


def _splits(folder: Path, names: Sequence[Path]) -> dict[Path, str]:
    """The split of each file that has one. Empty if the words are ordinary ones, as in "02-the-train-job.txt".

    A word marks a split if it is the whole name, or if another name differs from this one only by its split.
    """
    labels = {name: list(_labels(name)) for name in names}
    sharing = defaultdict(set)
    for own in labels.values():
        for label in own:
            sharing[label.pattern].add(label.split)
    marked, possible = {}, {}
    for name, own in labels.items():  # the outermost label counts
        if marks := [label.split for label in own if label.is_whole_name or len(sharing[label.pattern]) > 1]:
            marked[name] = marks[0]
        elif ends := [label.split for label in own if label.is_at_an_end]:
            possible[name] = ends[0]
    splits = marked | possible
    plain = [name for name in names if name not in splits and not _BESIDE_SPLITS.match(name.name.lower())]
    kinds = [{extension(name) for name in splits if splits[name] == split} for split in set(splits.values())]
    shared_kinds = set.intersection(*kinds) if kinds else set()
    alike = [name for name in plain if extension(name) in shared_kinds]
    count = len(set(marked.values()))
    if count > 2 or (count == 2 and (not alike or any(_SHARD.search(name.name) for name in marked))):
        return splits
    if count < 2 and (len(kinds) < 2 or any(extension(name) in own for name in plain for own in kinds)):
        return {}
    examples = list({split: name for name, split in splits.items()}.values())
    cause = f"{_listed(alike)} would then be in none" if alike else "they are not named alike"
    raise InputError(
        f"{folder}: {_listed(examples)} may be splits, but {cause}; "
        f"name one file, or give --split {EVERY_SPLIT} to read every file"
    )


def _labels(name: Path) -> Iterator[_Label]:
    stem = name.name.lower().rpartition(extension(name))[0] if extension(name) else name.name
    for depth, part in enumerate(map(str.lower, (*name.parts[:-1], stem))):
        for word in _SPLIT.finditer(part):
            before, after = part[: word.start()], _NUMBERING.sub("", part[word.end() :]).strip("-_ .")
            if not _ARTICLE.search(before):
                split = "val" if word[1] == "eval" else word[1]
                is_first = not any(map(str.isalpha, before))
                pattern = Path(*name.parts[:depth]), before, after
                yield _Label(split, pattern, not (before or after), is_first or not after)


def _count(skipped: Skipped, names: Sequence[Path], reason: str) -> None:
    if names:
        skipped[f"file{'s' * (len(names) > 1)} {reason} ({_listed(names)})"] = len(names)


def _listed(names: Sequence[Path]) -> str:
    return ", ".join(name.as_posix() for name in names[:3]) + ", ..." * (len(names) > 3)
