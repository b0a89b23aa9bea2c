"""`hf-relatedness evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.cli import options
from hf_relatedness.data.dialogue import Dialogues
from hf_relatedness.data.replies import ReplyFiles, read_reply_files
from hf_relatedness.data.speaker import read_speaker
from hf_relatedness.metrics.names import METRICS

_MODELS, _STYLE, _PEOPLE = options.SCORING, "Style", "Judgement by people"


def evaluate(
    files: Annotated[list[Path], Argument(help="Replies of any system. The others are compared with the first.")],
    source: Annotated[
        Path | None, Option("--input", help="The dialogue file that was replied to, if the files hold only replies.")
    ] = None,
    references: Annotated[Path | None, Option(help="A reference for each row, if the files have none.")] = None,
    reply_field: Annotated[str | None, Option(help="The reply's field or column, if it has an unusual name.")] = None,
    index: Annotated[str | None, Option(help="For PMI, an index from a corpus; for ENT, one with a graph.")] = None,
    metrics: Annotated[str | None, Option(help=f"Some of {', '.join(METRICS)}.", show_default="all")] = None,
    language: options.Language = None,
    synonyms: Annotated[bool, Option(help="METEOR uses WordNet, where it is installed.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown.")] = False,
    seed: Annotated[int, Option(help="For the intervals, and for the order of a sheet.")] = 0,
    words_only: Annotated[
        bool, Option("--words-only", help="Leave these out, and load no model.", rich_help_panel=_MODELS)
    ] = False,
    model: Annotated[
        str | None,
        Option(
            help="The model that replied, which may not judge.", show_default="the default", rich_help_panel=_MODELS
        ),
    ] = None,
    judge: options.Judge = None,
    encoder: options.Encoder = None,
    pool: Annotated[
        Path | None, Option(help="More utterances, if the files have under 1,000.", rich_help_panel=_MODELS)
    ] = None,
    model_rows: Annotated[int, Option(min=1, help="The most replies that they read.", rich_help_panel=_MODELS)] = 2_000,
    device: Annotated[str | None, Option(help="cpu, cuda, mps, ...", rich_help_panel=_MODELS)] = None,
    style_lines: Annotated[
        Path | None, Option(help="The speaker's lines or dialogue; adds the scores of style.", rich_help_panel=_STYLE)
    ] = None,
    speaker: Annotated[str | None, Option(help="Whose lines, if there are several.", rich_help_panel=_STYLE)] = None,
    other_lines: Annotated[
        list[Path] | None,
        Option(help="Replies not in the style, such as the base model's to other utterances.", rich_help_panel=_STYLE),
    ] = None,
    sheet: Annotated[
        Path | None, Option(help="Write a blind .xlsx or .csv sheet to rate, and no scores.", rich_help_panel=_PEOPLE)
    ] = None,
    sheet_size: Annotated[int, Option(min=1, help="Utterances in the sheet.", rich_help_panel=_PEOPLE)] = 100,
    ratings: Annotated[
        list[Path] | None, Option(help="A filled sheet to score; once for each rater.", rich_help_panel=_PEOPLE)
    ] = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    split: options.Split = "test",
) -> None:
    """Score replies, and compare systems with intervals on the differences."""
    if as_json and markdown:
        raise InputError("give --json or --markdown, not both")
    if sheet and ratings:
        raise InputError("--sheet writes a sheet and --ratings reads one; give one or the other")

    def read(path: Path) -> Dialogues:
        return options.dialogues(path, encoding, columns, split)

    lined_up = read_reply_files(files, read(source) if source else None, references, reply_field, encoding)
    if sheet:
        _write_sheet(sheet, lined_up, sheet_size, seed)
        return

    from hf_relatedness.metrics.report import Report
    from hf_relatedness.metrics.scorer import Scorer
    from hf_relatedness.ratings.scoring import rated

    marks = rated(ratings, lined_up.replies, _utterances(lined_up), encoding) if ratings else {}
    scorer = Scorer(
        None if metrics is None else options.listed(metrics),
        index=index,
        language=language,
        model=model,
        judge=judge,
        encoder=encoder,
        pool=[exchange.utterance for exchange in read(pool).exchanges()] if pool else (),
        style_lines=read_speaker(options.dialogues(style_lines, encoding, columns, "train"), speaker).lines
        if style_lines
        else (),
        other_lines=[said.response or said.utterance for path in other_lines or () for said in read(path).exchanges()],
        words_only=words_only,
        model_rows=model_rows,
        synonyms=synonyms,
        device=device,
    )
    if scorer.runs_models:
        terminal.quiet_libraries()
    statistics, left_out = scorer.statistics(lined_up.replies, lined_up.utterances, lined_up.references)
    report = Report.of({system: marks.get(system, {}) | own for system, own in statistics.items()}, left_out, seed)
    if not report.signatures:
        raise InputError("; ".join(report.notes()))
    if as_json:
        for note in report.notes():
            terminal.note(note)
        print(terminal.printable(json.dumps(report.to_dict(), indent=2, ensure_ascii=False)))
    else:
        print(report.to_markdown() if markdown else report)


def _write_sheet(path: Path, lined_up: ReplyFiles, size: int, seed: int) -> None:
    from hf_relatedness.ratings.sheet import write_sheet

    rows = write_sheet(path, lined_up.replies, _utterances(lined_up), size, seed)
    terminal.note(f"Saved {rows:,} replies to {path}. Give each rater a copy, and score the copies with --ratings.")


def _utterances(lined_up: ReplyFiles) -> list[str]:
    if lined_up.utterances is None:
        raise InputError("people rate a reply against its utterance, and the files have none; give --input")
    return lined_up.utterances
