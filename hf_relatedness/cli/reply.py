"""`hf-relatedness reply`."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

from typer import Argument, Option

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.outputs import claimed, has_content, is_stream, resumable_lines, staged
from hf_relatedness.cli import options
from hf_relatedness.cli.inputs import loaded_files, require_apart, require_not_loaded
from hf_relatedness.data.dialogue import Dialogues
from hf_relatedness.data.lines import LONGEST_RECORD, STANDARD_INPUT
from hf_relatedness.data.turns import Exchange

_BATCHES_AT_A_TIME = 4  # enough to sort by length, and memory does not grow with the file
_FIELDS = ("history", "utterance", "reply", "response", "boosted", "facts")  # of a line, in order


def reply(
    utterances: Annotated[list[str] | None, Argument(help="Utterances, in place of --input.")] = None,
    source: Annotated[
        Path | None,
        Option("--input", help="Dialogue in any layout that is read, or one utterance a line."),
    ] = None,
    history: Annotated[
        bool, Option("--history", help="Reply once to each conversation, given all of its earlier turns.")
    ] = False,
    output: Annotated[Path | None, Option(help="Where to write.", show_default="standard output")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a file that is not an earlier output of this command.")
    ] = False,
    batch_size: Annotated[
        int | None, Option(min=1, help="Utterances generated together.", show_default="32; more for a small model")
    ] = None,
    model: options.Model = None,
    runtime: options.Runtime = None,
    style_strength: options.StyleStrength = 1.0,
    system: options.System = None,
    max_new_tokens: options.MaxNewTokens = 64,
    seed: options.Seed = None,
    context_size: options.ContextSize = None,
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
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    split: options.Split = "train",
) -> None:
    """Reply to utterances, as JSON Lines in input order."""
    from tqdm import tqdm

    if utterances and source:
        raise InputError("give utterances or --input, not both")
    if utterances and history:
        raise InputError("--history replies to the conversations in a file; give --input in place of utterances")
    if not (utterances or source) and sys.stdin.isatty():
        raise InputError("nothing to reply to: give utterances, or --input FILE")
    flags = options.responder_flags(locals())
    where = {name: flags.pop(name) for name in ("batch_size", "device", "trust_remote_code")}  # may change on resuming
    team = None
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ:  # as `accelerate launch` sets them
        from hf_relatedness.replying.launched import SharedReplies

        team = SharedReplies()
        where["device"] = device or team.device
        if not team.is_first:
            return team.follow(options.load_responder(**flags, **where))
    output = None if output in (Path("-"), Path("/dev/stdout")) else output
    if output:
        _require_replaceable(output, source, flags, overwrite)
    dialogues = options.dialogues(source or STANDARD_INPUT, encoding, columns, split, None)
    exchanges, survey = _exchanges(Dialogues(utterances) if utterances else dialogues, history)
    with _sink(output, survey and _job(survey, flags | {"seed": seed, "explain": explain})) as (sink, done):
        responder = options.load_responder(**flags, **where)
        if survey:  # only now that the rest has proved usable
            terminal.note(survey.summary + f" Resuming after {done:,}." * bool(done))
        exchanges, total = islice(exchanges, done, None), survey.total if survey else len(utterances or ()) or None
        at_a_time = responder.batch_size * _BATCHES_AT_A_TIME * (team.processes if team else 1)
        reply_to = partial(team.lead, responder) if team else responder.reply
        with tqdm(total=total, initial=done, unit=" replies", disable=sink.isatty() or None) as progress:
            while chunk := list(islice(exchanges, at_a_time)):
                asked = [exchange.messages if history else exchange.utterance for exchange in chunk]
                replies = reply_to(asked, seed=None if seed is None else seed + done)
                for exchange, said, text in zip(chunk, asked, replies, strict=True):
                    record: dict[str, Any] = {"history": exchange.history} if exchange.history else {}
                    record |= {"utterance": exchange.utterance, "reply": text}
                    if exchange.response is not None:
                        record["response"] = exchange.response
                    if explain:
                        record["boosted"] = [asdict(why) for why in responder.explain(said, text)]
                        if facts := responder.facts(said):
                            record["facts"] = [fact._asdict() for fact in facts]
                    sink.write(_line(record))
                sink.flush()
                done += len(chunk)
                progress.update(len(chunk))
    return team.end() if team else None


class _Survey(NamedTuple):
    total: int
    digest: str
    summary: str


def _exchanges(source: Dialogues, history: bool) -> tuple[Iterator[Exchange], _Survey | None]:
    """A file is read through first, so that a bad last line is found before any time goes into replies."""
    survey, read = None, source.conversations if history else source.exchanges
    if source.can_be_read_twice:
        digest, total = hashlib.sha256(), 0
        for exchange in read():
            digest.update(repr(exchange).encode())
            total += 1
        survey = _Survey(total, digest.hexdigest(), source.summary)
    exchanges = read()
    if (first := next(exchanges, None)) is None:
        raise InputError(f"{source.name} has no utterances")
    return chain([first], exchanges), survey


def _job(survey: _Survey, flags: dict[str, Any]) -> str:
    """A stopped run is only taken up with the same input and flags, and files that have not changed since."""
    stamps = sorted((str(file), file.stat().st_mtime_ns) for file in loaded_files(flags))
    return hashlib.sha256(repr((survey.digest, flags, stamps)).encode()).hexdigest()[:12]


def _line(record: dict[str, Any]) -> bytes:
    return f"{terminal.printable(json.dumps(record, ensure_ascii=False))}\n".encode()


def _require_replaceable(output: Path, source: Path | None, flags: dict[str, Any], overwrite: bool) -> None:
    if output.is_dir():
        raise InputError(f"--output {output} is a folder, not a file")
    require_apart(source, output)
    require_apart(STANDARD_INPUT, output)
    if has_content(output) and not _is_own_output(output):
        require_not_loaded(flags, output)
        if not overwrite:
            raise InputError(f"{output} exists, and is not as `reply` writes it; use --overwrite to replace it")


def _is_own_output(path: Path) -> bool:
    """Every line is, to the byte, one that `reply` writes. So rows that someone added a field to are not."""
    with path.open("rb") as file:
        for line in iter(partial(file.readline, LONGEST_RECORD), b""):
            try:
                record = json.loads(line)
                own = {name: record[name] for name in _FIELDS if name in record}
                if not own.keys() >= {"utterance", "reply"} or _line(own) != line:
                    return False
            except (RecursionError, TypeError, ValueError):
                return False
    return True


@contextmanager
def _sink(output: Path | None, job: str | None) -> Iterator[tuple[BinaryIO, int]]:
    """Where to write, and the rows that a stopped run has written there."""
    if output is None:
        yield sys.stdout.buffer, 0
    elif job and not is_stream(output):
        with resumable_lines(output, job) as opened:
            yield opened
    else:
        with claimed(output), staged(output) as draft, draft.open("wb") as file:
            yield file, 0
