"""The arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from forecast_pipeline.storage.project import Project


def option(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, show_default=False)


DatasetName = Annotated[str, typer.Argument(metavar="DATASET", help="A dataset's name.", show_default=False)]
ProjectFolder = Annotated[
    Path | None, option("--project", "DIR", "The folder with data/ and output/. By default the current one.")
]
Target = Annotated[
    list[str] | None,
    option("--target", "COL", "The column to forecast. Repeat it, or give '*', if each is a series."),
]
Time = Annotated[list[str] | None, option("--time", "COL", "The time column. Repeat it for date and hour.")]
SeriesId = Annotated[
    list[str] | None, option("--series-id", "COL", "The column that tells many series apart. Repeatable.")
]
Assignments = Annotated[
    list[str] | None, option("--set", "KEY=VALUE", "Any setting, its value in TOML syntax. Repeatable.")
]
Workers = Annotated[int | None, option("--workers", "N", "Trainings at once.")]
Promote = Annotated[bool, typer.Option("--promote", help="Deploy the champion without the gate.")]
Device = Annotated[str | None, option("--device", "auto|cpu|cuda|mps", "Where to train.")]


def project_of(context: typer.Context, folder: Path | None) -> "Project":
    """`--project` counts after the command's name, or else before it."""
    from forecast_pipeline.storage.project import Project

    return Project(folder or context.obj or Path())


def settings_of(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Named flags override `--set`."""
    from forecast_pipeline.api.datasets import as_overrides
    from forecast_pipeline.settings import parse_assignments

    given = {name: value for name, value in flags.items() if value not in (None, [])}
    given |= {name: given[name][0] for name in ("target", "series_id") if len(given.get(name, ())) == 1}
    return as_overrides(parse_assignments(assignments or ()) | given)
