"""`hf-relatedness index`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.forms import Form
from hf_relatedness.base.outputs import claimed
from hf_relatedness.cli import options
from hf_relatedness.cli.inputs import require_apart
from hf_relatedness.cli.push import then_pushed
from hf_relatedness.data.data_sets import is_data_set
from hf_relatedness.data.lines import require_file

_FEW_PAIRS = 1_000
_MOST_PROCESSES = 3  # the one that reads keeps no more busy


def index(
    output: Annotated[Path, Option(help="The folder to write.")],
    corpus: Annotated[Path | None, Option(help=options.CORPUS_HELP)] = None,
    graph: Annotated[Path | None, Option(help="ConceptNet, GraphML, or head, relation, tail rows.")] = None,
    encoder: Annotated[str | None, Option(help="A sentence encoder, in place of a corpus and a graph.")] = None,
    language: options.Language = None,
    form: Annotated[Form, Option(help="'paper' is raw PMI, which pairs seen once can fool.")] = "default",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an index that is there.")] = False,
    num_proc: Annotated[
        int | None, Option(min=1, help="Processes that count a large corpus.", show_default="up to 3")
    ] = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    split: options.Split = "train",
    push_to_hub: options.PushToHub = None,
    public: options.Public = False,
) -> None:
    """Build an index of related words from a corpus, a graph or both, or else from a sentence encoder."""
    from hf_relatedness.index.base import RelatednessIndex
    from hf_relatedness.index.folder import require_free
    from hf_relatedness.index.pairs import PairIndex

    processes = num_proc or min(_MOST_PROCESSES, os.cpu_count() or 1)
    require_free(output, overwrite)
    require_apart(corpus, output)
    pairs, files = corpus and options.dialogues(corpus, encoding, columns, split), corpus or graph
    if graph and not is_data_set(graph):
        require_file(graph)
    if files and encoder is not None:
        raise InputError("--encoder builds another kind of index than --corpus and --graph; give one or the other")
    with claimed(output), then_pushed(output, "an index", push_to_hub, public):
        if files or form == "paper":
            built = RelatednessIndex.from_corpus(
                pairs, graph, form=form, language=language, encoding=encoding, num_proc=processes
            )
        else:
            terminal.quiet_libraries()
            built = RelatednessIndex.from_encoder(encoder, language=language or "en")
        built.save_pretrained(output, overwrite=overwrite)
        terminal.note(f"Saved {built} to {output}")
    if isinstance(built, PairIndex) and built.counts and built.counts.pairs < _FEW_PAIRS and form == "default":
        terminal.note(
            "warning: so few pairs relate few words; the default index, which needs no data, may serve better"
        )
