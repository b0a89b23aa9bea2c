"""`hf-relatedness tune`."""

import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from hf_relatedness.base import plots, terminal, text_tables
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.outputs import claimed, staged
from hf_relatedness.cli import options
from hf_relatedness.cli.inputs import require_apart, require_not_loaded
from hf_relatedness.cli.push import then_pushed
from hf_relatedness.data.dialogue import public_name
from hf_relatedness.metrics.names import METRICS
from hf_relatedness.replying.settings import Settings, beside, holds_settings, settings_file
from hf_relatedness.tuning.grid import VARIABLE, grid
from hf_relatedness.tuning.limits import Limits

if TYPE_CHECKING:
    from hf_relatedness.tuning.search import Trial, Tuning

_GRID, _LIMITS = "Grid", "Limits, against the plain model"


def _limit(text: str, usual: float | None) -> Any:
    return Option(help=text, show_default=f"none for quality, else {usual}", rich_help_panel=_LIMITS)


def tune(
    source: Annotated[Path, Option("--input", help="Utterances like those to come, but not your test set.")],
    output: Annotated[Path, Option(help="A folder for the settings and the plot, or the settings' .json file.")],
    count: Annotated[int, Option(min=2, help="Utterances to search on; as many more check the winner.")] = 200,
    relevance: Annotated[
        Literal["quality", "on-topic", "pmi", "ent"] | None,
        Option(help="What to maximise.", show_default="quality; on-topic in Japanese"),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace settings that are there.")] = False,
    model: options.Model = None,
    runtime: options.Runtime = None,
    system: options.System = None,
    max_new_tokens: options.MaxNewTokens = 64,
    seed: options.Seed = 0,
    context_size: options.ContextSize = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    trust_remote_code: options.TrustRemoteCode = False,
    index: options.Index = None,
    form: options.Form = "default",
    backward_model: options.BackwardModel = None,
    alphas: Annotated[
        str | None, Option(help="Such as 3,6,9.", show_default="five around the default", rich_help_panel=_GRID)
    ] = None,
    strategies: Annotated[
        str | None,
        Option(help="Such as greedy,top-p.", show_default="the one that `reply` uses", rich_help_panel=_GRID),
    ] = None,
    vary: Annotated[
        list[str] | None,
        Option(help=f"Such as temperature=0.6,0.8; any of {', '.join(VARIABLE)}.", rich_help_panel=_GRID),
    ] = None,
    max_echo: Annotated[float | None, _limit("Its rise, in points.", Limits.echo)] = None,
    max_repeats: Annotated[float | None, _limit("Their rise, in points; 5% always passes.", Limits.repeats)] = None,
    max_surprisal: Annotated[float | None, _limit("Its rise, in nats.", Limits.surprisal)] = None,
    max_length: Annotated[float | None, _limit("Its change, in percent.", Limits.length)] = None,
    judge: options.Judge = None,
    encoder: options.Encoder = None,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    split: options.Split = "validation",
    push_to_hub: options.PushToHub = None,
    public: options.Public = False,
) -> None:
    """Find the settings whose replies read best by a proxy, within any limits on echo, repeats and the like."""
    varied: dict[str, list[float]] = {}
    for name, _, values in (setting.partition("=") for setting in vary or ()):
        varied.setdefault(name.strip(), []).extend(_numbers("--vary", values))
    points_for = partial(grid, form or "default", None if alphas is None else _numbers("--alphas", alphas), vary=varied)
    points_for(options.listed(strategies or "light-antilm,follow-up"))  # to refuse a bad grid before the model loads
    limits = {"echo": max_echo, "repeats": max_repeats, "surprisal": max_surprisal, "length": max_length}
    Limits(**(limits := {guard: limit for guard, limit in limits.items() if limit is not None}))
    flags, files = options.responder_flags(locals()), _files(output)
    dialogues = options.dialogues(source, encoding, columns, split, on_read=None)
    with claimed(files[0]):
        _require_replaceable(files, source, flags, overwrite)
        utterances = [exchange.utterance for exchange in dialogues.exchanges()]
        responder = options.load_responder(**flags)
        indexes = index[0] if index and len(index) == 1 else index or None
        chosen = Settings(
            model or responder.runtime.name_or_path, indexes, backward_model, system, form or "default", 0.0
        )
        from hf_relatedness.tuning.search import tune as search
        from hf_relatedness.tuning.search import usual_relevance

        objective = relevance or usual_relevance(responder)
        points = points_for(options.listed(strategies or responder.usual_preset))
        numbers = iter(range(1, len(points) + 2))
        with then_pushed(output, "settings", push_to_hub, public):
            tuning = search(
                responder,
                utterances,
                points,
                relevance=objective,
                limits=replace(Limits.usual_for(objective), **limits),
                count=count,
                seed=seed or 0,
                judge=judge,
                encoder=encoder,
                on_trial=lambda trial: terminal.note(f"{next(numbers)} of {len(points) + 1} done: {trial.name}"),
            )
            if best := tuning.best.point:
                chosen = replace(chosen, alpha=best.alpha, strategy=best.strategy)
            else:  # in the default form, an alpha of 0 is the plain model
                chosen = replace(chosen, form="default")
            _save(tuning, chosen, public_name(source), *files)
            print(_summary(tuning))
            terminal.note(dialogues.summary)
            terminal.note(f"Saved {files[0]}. Use it with: hf-relatedness chat --settings {output}")


def _numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(number) for number in options.listed(text) or [""]]
    except ValueError as error:
        raise InputError(f"{flag} takes numbers between commas, not {text!r}") from error


def _files(output: Path) -> tuple[Path, Path, Path]:
    """Where the settings, the trials and the plot go."""
    path = settings_file(output)
    files = path, beside(path, "trials.json"), beside(path, "trade-off.png")
    if any(folder.is_file() for folder in path.parents):
        raise InputError(f"--output {output} is a file or under one; give a folder, or a name that ends in .json")
    return files


def _require_replaceable(files: tuple[Path, ...], source: Path, flags: dict[str, Any], overwrite: bool) -> None:
    """Refuses now what would fail or destroy something later."""
    for file in files:
        if file.is_dir():
            raise InputError(f"{file} is a folder; choose another --output")
        require_apart(source, file)
    if not holds_settings(files[0]):
        require_not_loaded(flags, files[0])
    if not overwrite and (taken := [file for file in files if file.exists()]):
        raise InputError(f"{taken[0]} exists; use --overwrite to replace it")


def _save(
    tuning: "Tuning", settings: Settings, data: str | None, path: Path, trials_path: Path, plot_path: Path
) -> None:
    from hf_relatedness.tuning.trade_off_plot import plot_trade_off

    settings.save(path, overwrite=True)  # checked before the search
    trials = {trial.name: trial.scores | {"past-limits": trial.broken} for trial in tuning.trials}
    record = {"data": data, "best": tuning.best.name, "limits": asdict(tuning.limits), "trials": trials}
    record["held-out" if tuning.is_held_out else "searched"] = tuning.report.to_dict()
    with staged(trials_path) as draft:
        draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    if plots.can_plot():
        plot_trade_off(tuning, plot_path)
    else:
        terminal.note('warning: the plot needs the "plot" extra: pip install matplotlib')


def _summary(tuning: "Tuning") -> str:
    from hf_relatedness.metrics.report import figure

    def verdict(trial: "Trial") -> str:
        return "chosen" if trial is tuning.best else f"past {', '.join(trial.broken)}" if trial.broken else ""

    names = list(tuning.best.scores)
    rows = [[trial.name, *(figure(n, trial.scores[n]) for n in names), verdict(trial)] for trial in tuning.trials]
    if tuning.best.point is None:
        ending = "Nothing beat the plain model within the limits, so the settings switch steering off."
    elif tuning.is_held_out:
        ending = "The choice, on utterances that the search did not see:"
    else:
        ending = "The choice, on the search's own utterances, which flatter it; too few were left to check it on:"
    return "\n\n".join(
        [text_tables.aligned([["", *map(METRICS.__getitem__, names), ""], *rows]), ending, str(tuning.report)]
    )
