"""`hf-relatedness evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.cli import options
from hf_relatedness.data.dialogue import Dialogues
from hf_relatedness.data.replies import read_reply_files
from hf_relatedness.data.speaker import read_speaker
from hf_relatedness.metrics.names import METRICS

if TYPE_CHECKING:
    from hf_relatedness.metrics.report import Report

_MODELS, _STYLE, _PEOPLE = options.SCORING, "Style", "Judgement by people"
_RATINGS = "ratings"  # as the only one of --metrics, it leaves out every automatic score


def evaluate(
    files: Annotated[list[Path], Argument(help="Replies of any system. The others are compared with the first.")],
    source: Annotated[
        Path | None, Option("--input", help="The dialogue file that was replied to, if the files hold only replies.")
    ] = None,
    history: Annotated[
        bool,
        Option("--history", help="The files reply once to each conversation of --input, as `reply --history` does."),
    ] = False,
    references: Annotated[Path | None, Option(help="A reference for each row, if the files have none.")] = None,
    reply_field: Annotated[str | None, Option(help="The reply's field or column, if it has an unusual name.")] = None,
    index: Annotated[str | None, Option(help="For PMI, an index from a corpus; for ENT, one with a graph.")] = None,
    metrics: Annotated[
        str | None, Option(help=f"Some of {', '.join(METRICS)}; or {_RATINGS} alone.", show_default="all")
    ] = None,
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
    if history and not source:
        raise InputError("--history says how to read --input; a file's own history field needs no flag")
    wanted = None if metrics is None else options.listed(metrics)
    if wanted and _RATINGS in wanted and not ratings:
        raise InputError(f"--metrics {_RATINGS} needs a filled sheet; give --ratings")

    def read(path: Path) -> Dialogues:
        return options.dialogues(path, encoding, columns, split)

    lined_up = read_reply_files(files, read(source) if source else None, references, reply_field, encoding, history)
    if sheet:
        from hf_relatedness.ratings.sheet import write_sheet

        rows = write_sheet(sheet, lined_up, sheet_size, seed)
        terminal.note(
            f"Saved {rows:,} replies to {sheet}. Give each rater a copy, and score the copies with --ratings."
        )
        return

    from hf_relatedness.metrics.report import Report
    from hf_relatedness.metrics.scorer import Scorer
    from hf_relatedness.ratings.scoring import Ratings

    rated = Ratings(ratings, lined_up, encoding) if ratings else None
    if rated and wanted == [_RATINGS]:
        _print(rated.report({}, {}, seed), as_json, markdown)
        return
    scorer = Scorer(
        wanted and [name for name in wanted if name != _RATINGS],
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
    _print((rated.report if rated else Report.of)(statistics, left_out, seed), as_json, markdown)


def _print(report: "Report", as_json: bool, markdown: bool) -> None:
    if not report.signatures:
        raise InputError("; ".join(report.notes()) or "there is nothing to score")
    if as_json:
        for note in report.notes():
            terminal.note(note)
        print(terminal.printable(json.dumps(report.to_dict(), indent=2, ensure_ascii=False)))
    else:
        print(report.to_markdown() if markdown else report)
