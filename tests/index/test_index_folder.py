import json
import shutil

import networkx as nx
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from tiny import STORED

from hf_relatedness import InputError, RelatednessIndex
from hf_relatedness.base.outputs import staged

PAIRS = [("dog", "bone")] * 9 + [("car", "road")] * 27
GRAPH = nx.Graph([("dog", "pet"), ("pet", "bone")])


@pytest.fixture
def saved(tmp_path):
    RelatednessIndex.from_corpus(PAIRS, GRAPH).save_pretrained(tmp_path / "index")
    return tmp_path / "index"


@pytest.mark.parametrize(
    "arguments",
    [(PAIRS, GRAPH, "default"), (PAIRS, GRAPH, "paper"), (PAIRS, None, "default"), (None, GRAPH, "default")],
)
def test_pair_indexes_round_trip(tmp_path, arguments):
    index = RelatednessIndex.from_corpus(*arguments[:2], form=arguments[2])
    index.save_pretrained(tmp_path)
    loaded = RelatednessIndex.from_pretrained(tmp_path)
    assert loaded.related("dog") == index.related("dog") != []
    assert loaded.explain("dog", "bone") == index.explain("dog", "bone")


def test_the_encoder_index_round_trips(tmp_path, default_index):
    default_index.save_pretrained(tmp_path)
    assert RelatednessIndex.from_pretrained(str(tmp_path)).related("laptop") == default_index.related("laptop")


def test_format_1_opens():
    pairs = RelatednessIndex.from_pretrained(STORED / "pairs-1")
    assert str(pairs.explain("dog", "bone")) == "bone (2.00): dog -RelatedTo-> pet -RelatedTo-> bone"
    assert RelatednessIndex.from_pretrained(STORED / "encoder-1").related("puppy")[0][0] == "dog"


def test_an_index_is_replaced_only_when_asked_and_other_files_stay(saved):
    (saved / "README.md").write_text("mine")
    other = RelatednessIndex.from_graph(GRAPH)
    with pytest.raises(InputError, match="already holds an index"):
        other.save_pretrained(saved)
    other.save_pretrained(saved, overwrite=True)
    assert RelatednessIndex.from_pretrained(saved).related("dog") == other.related("dog")
    assert (saved / "README.md").read_text() == "mine"


def test_a_model_folder_is_neither_loaded_nor_overwritten(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(InputError, match="is not an index"):
        RelatednessIndex.from_pretrained(tmp_path)
    with pytest.raises(InputError, match="not an index's"):
        RelatednessIndex.from_graph(GRAPH).save_pretrained(tmp_path, overwrite=True)


def test_a_newer_format_is_refused(saved):
    config = json.loads((saved / "config.json").read_text())
    (saved / "config.json").write_text(json.dumps(config | {"format_version": 2}))
    with pytest.raises(InputError, match="newer format"):
        RelatednessIndex.from_pretrained(saved)


@pytest.mark.parametrize("name", ["together_columns", "together_row_starts", "edges", "text.words", None])
def test_a_damaged_index_is_refused(saved, name):
    file = saved / "index.safetensors"
    if name is None:
        file.write_bytes(file.read_bytes()[:-9])
    else:
        arrays = load_file(shutil.copy(file, saved / "copy"))
        save_file(arrays | {name: np.full_like(arrays[name], 99)}, file)
    with pytest.raises(InputError, match="damaged"):
        RelatednessIndex.from_pretrained(saved)


def test_an_interrupted_output_leaves_the_old_one(tmp_path):
    target = tmp_path / "out"
    target.write_text("old")

    def write():
        with staged(target) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
