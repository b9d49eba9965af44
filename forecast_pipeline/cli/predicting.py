"""The commands that ask a model that exists."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forecast_pipeline.cli.options import Assignments, ProjectFolder, option, project_of, settings_of
from forecast_pipeline.errors import InputWarning, UserError

if TYPE_CHECKING:
    import pandas as pd

    from forecast_pipeline.storage.project import Project

OUTPUT_SUFFIXES = (".csv", ".parquet")

DatasetOrModel = Annotated[
    str, typer.Argument(metavar="DATASET", help="A dataset, or a saved model.", show_default=False)
]
Rows = Annotated[
    str | None,
    typer.Argument(metavar="[FILE]", help="Rows to use instead of the dataset's.", show_default=False),
]
Output = Annotated[Path | None, option("--output", "PATH", "Write to a .csv or .parquet file.")]
Weather = Annotated[str | None, option("--weather", "FILE", "Weather forecasts with issue times.")]
AsOf = Annotated[str | None, option("--as-of", "TIME", "The moment of the forecast. By default now.")]


def predict(
    context: typer.Context,
    dataset: DatasetOrModel,
    file: Rows = None,
    output: Output = None,
    weather: Weather = None,
    as_of: AsOf = None,
    assignments: Assignments = None,
    project: ProjectFolder = None,
) -> None:
    """Forecast from the newest rows. Trains nothing."""
    from forecast_pipeline.api import predicting
    from forecast_pipeline.cli import printing

    ask = partial(predicting.predict, dataset, **settings_of(assignments, as_of=as_of))
    _answer(ask, printing.forecast, project_of(context, project), file, weather, output)


def explain(
    context: typer.Context,
    dataset: DatasetOrModel,
    file: Rows = None,
    series: Annotated[
        list[str] | None, option("--series", "NAME", "A series to explain. Repeatable. By default all.")
    ] = None,
    output: Output = None,
    weather: Weather = None,
    as_of: AsOf = None,
    assignments: Assignments = None,
    project: ProjectFolder = None,
) -> None:
    """Split the forecast into the typical course and what each input changed."""
    from forecast_pipeline.api import explaining
    from forecast_pipeline.cli import printing

    ask = partial(explaining.explain, dataset, series=series or None, **settings_of(assignments, as_of=as_of))
    _answer(ask, printing.explanation, project_of(context, project), file, weather, output)


def _answer(
    ask: Callable[..., "pd.DataFrame"],
    show: Callable[["pd.DataFrame"], None],
    home: "Project",
    file: str | None,
    weather: str | None,
    output: Path | None,
) -> None:
    """A file if one is asked for, a table for a person, or the whole CSV for a pipe."""
    from forecast_pipeline.cli import printing
    from forecast_pipeline.storage import files

    if output is not None:
        _require_writable(output, [*map(Path, filter(None, (file, weather))), *home.inputs()])
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        frame = ask(file, project=home.root, weather=weather)
    printing.cautions(frame.attrs)
    if frame.attrs.get("in_sample"):
        print("Warning: the model was trained on these times, so this is no test of it.", file=sys.stderr)
    if output is not None:
        (files.write_csv if output.suffix.lower() == ".csv" else files.write_parquet)(frame, output)
        print(f"Wrote {len(frame):,} rows to {output}")
    elif sys.stdout.isatty():
        show(frame)
    else:
        files.spreadsheet_safe(frame).to_csv(sys.stdout, index=False, lineterminator="\n")


def _require_writable(output: Path, inputs: list[Path]) -> None:
    if output.is_dir() or output.suffix.lower() not in OUTPUT_SUFFIXES:
        raise UserError(f"--output is {str(output)!r}. Give a file that ends in .csv or .parquet.")
    path = output.resolve()
    for source in inputs:
        if source.resolve() in (path, path.parent):
            raise UserError(f"--output would write over the rows in {source}. Give another path.")
