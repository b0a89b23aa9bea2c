"""`hf-relatedness reply`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from typer import Argument, Option

from hf_relatedness import terminal
from hf_relatedness.cli import options
from hf_relatedness.data.dialogue import Exchange, read_exchanges
from hf_relatedness.data.lines import STANDARD_INPUT
from hf_relatedness.errors import InputError
from hf_relatedness.outputs import staged

_BATCHES_AT_A_TIME = 8  # enough to sort by length, and memory does not grow with the file


def reply(
    utterances: Annotated[list[str] | None, Argument(help="Utterances, in place of --input.")] = None,
    source: Annotated[
        Path | None,
        Option("--input", help="JSON Lines, CSV or TSV with an 'utterance' field, or one utterance a line."),
    ] = None,
    output: Annotated[Path | None, Option(help="Where to write.", show_default="standard output")] = None,
    batch_size: Annotated[
        int | None, Option(min=1, help="Utterances generated together.", show_default="32; more for a recurrent model")
    ] = None,
    model: options.Model = None,
    system: options.System = None,
    max_new_tokens: options.MaxNewTokens = 64,
    seed: options.Seed = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    trust_remote_code: options.TrustRemoteCode = False,
    index: options.Index = None,
    plain: options.Plain = False,
    strength: options.Strength = None,
    topics: options.Topics = None,
    never: options.Never = None,
    allow_offensive: options.AllowOffensive = False,
    alpha: options.Alpha = None,
    strategy: options.Strategy = None,
    form: options.Form = None,
    backward_model: options.BackwardModel = None,
    settings: options.Settings = None,
    explain: options.Explain = False,
) -> None:
    """Reply to utterances, as JSON Lines in input order."""
    from tqdm import tqdm

    exchanges, total = _exchanges(utterances, source)
    with _sink(output, source) as sink:
        responder = options.load_responder(
            model=model,
            settings=settings,
            backward_model=backward_model,
            strength=strength,
            topics=topics,
            never=never,
            allow_offensive=allow_offensive,
            alpha=alpha,
            index=index,
            plain=plain,
            strategy=strategy,
            form=form,
            system=system,
            max_new_tokens=max_new_tokens,
            batch_size=batch_size,
            device=device,
            dtype=dtype,
            trust_remote_code=trust_remote_code,
        )
        done = 0
        with tqdm(total=total, unit=" replies", disable=sink.isatty() or None) as progress:
            while chunk := list(islice(exchanges, responder.batch_size * _BATCHES_AT_A_TIME)):
                texts = [exchange.utterance for exchange in chunk]
                replies = responder.reply(texts, seed=None if seed is None else seed + done)
                for (utterance, response), text in zip(chunk, replies, strict=True):
                    record: dict[str, Any] = {"utterance": utterance, "reply": text}
                    if response is not None:
                        record["response"] = response
                    if explain:
                        record["boosted"] = [asdict(why) for why in responder.explain(utterance, text)]
                    sink.write(f"{terminal.printable(json.dumps(record, ensure_ascii=False))}\n".encode())
                sink.flush()
                done += len(chunk)
                progress.update(len(chunk))


def _exchanges(utterances: list[str] | None, source: Path | None) -> tuple[Iterator[Exchange], int | None]:
    """The input, and its length where that can be known."""
    if utterances and source:
        raise InputError("give utterances or --input, not both")
    if utterances:
        return map(Exchange, utterances), len(utterances)
    if source is None and sys.stdin.isatty():
        raise InputError("nothing to reply to: give utterances, or --input FILE")
    source = source or STANDARD_INPUT
    # A file is read through first, so that a bad last line is found before any time goes into replies.
    total = sum(1 for _ in read_exchanges(source)) if source.is_file() else None
    exchanges = read_exchanges(source)
    if (first := next(exchanges, None)) is None:
        raise InputError(f"{'standard input' if source == STANDARD_INPUT else source} has no utterances")
    return chain([first], exchanges), total


@contextmanager
def _sink(output: Path | None, source: Path | None) -> Iterator[BinaryIO]:
    if output is None or output in (Path("-"), Path("/dev/stdout")):
        yield sys.stdout.buffer
        return
    if output.is_dir():
        raise InputError(f"--output {output} is a folder, not a file")
    if source and source.is_file() and output.exists() and output.samefile(source):
        raise InputError(f"--output {output} is the input; choose another file")
    with staged(output) as draft, draft.open("wb") as file:
        yield file
