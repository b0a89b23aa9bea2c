"""Word vectors in GloVe's text format, or in word2vec's, which has a line of counts first."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hf_relatedness.base.errors import InputError
from hf_relatedness.data.lines import read_lines
from hf_relatedness.text.words import fold


def read_vectors(path: Path, wanted: Collection[str], encoding: str | None = None) -> dict[str, NDArray[np.float32]]:
    """The vectors of those folded words that the file has. Of "The" and "the", the earlier, commoner one counts."""
    vectors: dict[str, NDArray[np.float32]] = {}
    size = 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.isspace():
            continue
        if not size:
            fields = line.split()
            if len(fields) == 2 and all(map(str.isdecimal, fields)):
                size = int(fields[1])
                continue
            size = len(fields) - 1
        word = fold(line.split(maxsplit=1)[0])
        if word in vectors or word not in wanted:
            continue
        fields = line.split()[1:]
        try:
            if len(fields) > size and not _is_number(fields[0]):
                continue  # GloVe's largest files have a few entries with spaces in them
            vector = np.array(fields, dtype=np.float32)
            if not size or len(vector) != size or not np.isfinite(vector).all():
                raise ValueError
        except ValueError as error:
            raise InputError(f"{path}, line {number}: expected a word and {size or 'its'} numbers") from error
        vectors[word] = vector
    if not vectors:
        raise InputError(f"{path} has a vector for no word of the corpus; expected GloVe or word2vec text")
    return vectors


def _is_number(text: str) -> bool:
    return text.lstrip("-+").replace(".", "", 1)[:1].isdecimal()
