"""The commands that lead from a file to a forecast."""

import json
import sys
import time as clock
import warnings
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
from forecast_pipeline.errors import InputWarning, UserError

if TYPE_CHECKING:
    from forecast_pipeline.api.datasets import Request

OUTPUT_SUFFIXES = (".csv", ".parquet")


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
    from forecast_pipeline.api.result import Result
    from forecast_pipeline.cli import printing
    from forecast_pipeline.cli.progress import showing_progress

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

    with showing_progress() as report:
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
        if first.source.resolve() != dataset.source.resolve():
            raise UserError(
                f"{first.source} and {dataset.source} would both be the dataset {dataset.name!r}. "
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


def predict(
    context: typer.Context,
    dataset: Annotated[
        str, typer.Argument(metavar="DATASET", help="A dataset, or a saved model.", show_default=False)
    ],
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Rows to use instead of the dataset's.", show_default=False),
    ] = None,
    output: Annotated[Path | None, option("--output", "PATH", "Write to a .csv or .parquet file.")] = None,
    weather: Annotated[
        Path | None, option("--weather", "FILE", "Weather forecasts with issue times.")
    ] = None,
    as_of: Annotated[
        str | None, option("--as-of", "TIME", "The moment of the forecast. By default now.")
    ] = None,
    assignments: Assignments = None,
    project: ProjectFolder = None,
) -> None:
    """Forecast from the newest rows. Trains nothing."""
    from forecast_pipeline.api import predicting
    from forecast_pipeline.cli import printing
    from forecast_pipeline.storage import files

    home = project_of(context, project)
    if output is not None:
        _require_writable(output, [*filter(None, (file, weather)), *home.inputs()])
    given = settings_of(assignments) | ({} if as_of is None else {"as_of": as_of})
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        frame = predicting.predict(dataset, file, project=home.root, weather=weather, **given)
    printing.cautions(frame.attrs)
    if frame.attrs.get("in_sample"):
        print("Warning: the model was trained on these times, so this is no test of it.", file=sys.stderr)
    if output is None:
        printing.forecast(frame)
    else:
        (files.write_csv if output.suffix.lower() == ".csv" else files.write_parquet)(frame, output)
        print(f"Wrote {len(frame):,} rows to {output}")


def settings() -> None:
    """List every setting with its default."""
    from forecast_pipeline.settings.reference import reference_page

    print(reference_page(), end="")


def _require_writable(output: Path, inputs: list[Path]) -> None:
    if output.is_dir() or output.suffix.lower() not in OUTPUT_SUFFIXES:
        raise UserError(f"--output is {str(output)!r}. Give a file that ends in .csv or .parquet.")
    path = output.resolve()
    for source in inputs:
        if source.resolve() in (path, path.parent):
            raise UserError(f"--output would write over the rows in {source}. Give another path.")
