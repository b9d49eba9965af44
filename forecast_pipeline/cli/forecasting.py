"""The commands that lead from a file to a forecast."""

import json
import sys
import time as clock
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forecast_pipeline.cli import MISTAKE
from forecast_pipeline.cli.options import (
    Assignments,
    Device,
    ProjectFolder,
    Promote,
    SeriesId,
    Target,
    Time,
    Workers,
    option,
    project_of,
    settings_of,
)
from forecast_pipeline.errors import UserError

if TYPE_CHECKING:
    from forecast_pipeline.api.datasets import Request


def run(
    context: typer.Context,
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATASET|FILE]...", help="By default all of data/.", show_default=False),
    ] = None,
    target: Target = None,
    time: Time = None,
    series_id: SeriesId = None,
    horizon: Annotated[int | None, option("--horizon", "N", "Steps to forecast.")] = None,
    optimizers: Annotated[
        list[str] | None, option("--optimizer", "NAME", "An optimizer to search with. Repeat it to compare.")
    ] = None,
    model: Annotated[str | None, option("--model", "NAME", "The network.")] = None,
    preset: Annotated[str | None, option("--preset", "NAME", "A published recipe to start from.")] = None,
    trials: Annotated[int | None, option("--trials", "N", "The most trials of each search.")] = None,
    time_limit: Annotated[
        float | None, option("--time-limit", "SECONDS", "For the whole run. The next run continues.")
    ] = None,
    seed: Annotated[int | None, option("--seed", "N", "Seeds the search and every training.")] = None,
    workers: Workers = None,
    device: Device = None,
    assignments: Assignments = None,
    name: Annotated[str | None, option("--name", "NAME", "The file's dataset. By default its stem.")] = None,
    experiment: Annotated[
        str | None, option("--experiment", "NAME", "Keep this run beside the others, as DATASET-NAME.")
    ] = None,
    promote: Promote = False,
    project: ProjectFolder = None,
) -> None:
    """Tune, test and report, then deploy and forecast."""
    started = clock.time()
    from forecast_pipeline.api.datasets import request
    from forecast_pipeline.api.progress import command_progress
    from forecast_pipeline.api.result import Result
    from forecast_pipeline.cli import printing

    home = project_of(context, project)
    overrides = settings_of(
        assignments,
        target=target,
        time=time,
        series_id=series_id,
        horizon=horizon,
        optimizers=optimizers,
        model=model,
        preset=preset,
        trials=trials,
        time_limit=time_limit,
        seed=seed,
        workers=workers,
        device=device,
    )
    sources = [source for source in sources or () if Path(source).resolve() != home.data.resolve()]
    if name is not None and len(sources) != 1:
        raise UserError("--name names one file. Give exactly one.")
    if sources or experiment is not None:
        requests = [request(home, s, overrides, name, experiment) for s in sources or home.dataset_names()]
        names = [wanted.accept() for wanted in _distinct(requests)]
    else:
        names = home.dataset_names()
    if not names:
        raise UserError(f"There are no datasets in {home.data}. Give a file: forecast-pipeline run FILE")

    with command_progress() as report:
        from forecast_pipeline.defs.local import run_tune

        errors = run_tune(home, names, overrides, report, promote=promote, started=started)
    for done in names:
        # One optimizer's error leaves the others their report.
        if errors[done] is None or Result.made_since(home, done, started):
            printing.result(Result.of(home.dataset(done, overrides)))
    _raise_failures(errors)


def _distinct(requests: list["Request"]) -> list["Request"]:
    by_name: dict[str, Request] = {}
    for wanted in requests:
        dataset, first = wanted.dataset, by_name.setdefault(wanted.dataset.name, wanted).dataset
        if first.source.resolve() != dataset.source.resolve() or first.mirrors != dataset.mirrors:
            raise UserError(
                f"{first.label} and {dataset.label} would both be the dataset {dataset.name!r}. "
                "Run one of them on its own, with --name."
            )
    return list(by_name.values())


def _raise_failures(errors: dict[str, Exception | None]) -> None:
    """Each mistake once, with the datasets that it stopped. Anything else is a fault, with its traceback."""
    mistakes: dict[str, list[str]] = {}
    for name, error in errors.items():
        if isinstance(error, UserError | OSError):
            mistakes.setdefault(str(error), []).append(name)
    for message, names in mistakes.items():
        where = f" in {', '.join(names)}" if len(errors) > 1 else ""
        print(f"Error{where}: {message}", file=sys.stderr)
    for error in errors.values():
        if error is not None and not isinstance(error, UserError | OSError):
            raise error
    if mistakes:
        raise typer.Exit(MISTAKE)


def inspect(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="FILE", help="A file, a folder or a dataset.", show_default=False)
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    target: Target = None,
    time: Time = None,
    series_id: SeriesId = None,
    assignments: Assignments = None,
    project: ProjectFolder = None,
) -> None:
    """Show how a file is read and repaired. Trains nothing."""
    from forecast_pipeline.api import inspecting
    from forecast_pipeline.cli import printing

    given = settings_of(assignments, target=target, time=time, series_id=series_id)
    summary = inspecting.inspect(source, project=project_of(context, project).root, **given)
    if as_json:
        print(json.dumps(summary, indent=1))
    else:
        printing.reading(summary)


def settings() -> None:
    """List every setting with its default."""
    from forecast_pipeline.settings.reference import reference_page

    print(reference_page(), end="")
