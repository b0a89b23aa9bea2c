"""Pairs and a graph, cut down as the Commonsense Conversation data set was (Zhou et al. 2018)."""

from pathlib import Path

import networkx

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.data.dialogue import read_pairs
from hf_relatedness.data.triples import read_triples
from hf_relatedness.text import lexicon
from hf_relatedness.text.words import fold, split


def entity_graph(path):
    """The edges that join two single content words.

    ConceptNet also joins "you" to "I" and "the" to "one", by which most pairs of any corpus would pass as related.
    """
    graph = networkx.MultiDiGraph()
    for head, relation, tail in read_triples(path, "en"):
        head, tail = fold(head), fold(tail)
        if head != tail and all(split(term, "en") == [term] and lexicon.is_content(term) for term in (head, tail)):
            graph.add_edge(head, tail, relation=relation)
    return graph


def one_hop_apart(pairs, graph):
    """The pairs in which some word of the utterance and some word of the response are neighbours."""
    neighbours = {word: set(networkx.all_neighbors(graph, word)) for word in graph}
    for utterance, response in pairs:
        said = set(split(response, "en"))
        if any(not neighbours[word].isdisjoint(said) for word in split(utterance, "en") if word in neighbours):
            yield utterance, response


def splits(corpus):
    """Train, validation and test pairs: from a folder of files that are named so, or else a Hub data set."""
    files = [sorted(Path(corpus).glob(f"{name}*")) for name in ("train", "valid", "test")]
    if all(len(found) == 1 and found[0].is_file() and found[0].suffix != ".parquet" for found in files):
        return [read_pairs(path) for (path,) in files]
    import datasets

    try:
        loaded = datasets.load_dataset(corpus, streaming=True)
        return [read_pairs(loaded[name]) for name in ("train", "validation", "test")]
    except (KeyError, OSError, ValueError) as error:
        raise InputError(
            f"{corpus} is no folder with one train*, valid* and test* file each, "
            f"nor a data set with those splits: {first_line(error)}"
        ) from error
