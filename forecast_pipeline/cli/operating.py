"""The commands for a dataset in operation."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forecast_pipeline.cli.options import (
    Assignments,
    DatasetName,
    Device,
    ProjectFolder,
    Promote,
    Workers,
    option,
    project_of,
    settings_of,
)
from forecast_pipeline.errors import UserError

if TYPE_CHECKING:
    from forecast_pipeline.storage.project import Dataset


def _dataset(context: typer.Context, project: Path | None, name: str) -> "Dataset":
    from forecast_pipeline.api.datasets import find_dataset

    return find_dataset(project_of(context, project), name)


def ui(
    context: typer.Context,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 3000,
    project: ProjectFolder = None,
) -> None:
    """Start the Dagster UI and its daemon."""
    from forecast_pipeline.defs.ui import serve

    home = project_of(context, project)
    print(f"Starting Dagster for {home.root} at http://127.0.0.1:{port}. Stop it with Ctrl-C.", flush=True)
    raise typer.Exit(serve(home, port))


def retrain(
    context: typer.Context,
    name: DatasetName,
    workers: Workers = None,
    device: Device = None,
    assignments: Assignments = None,
    promote: Promote = False,
    project: ProjectFolder = None,
) -> None:
    """Train on the newest rows, without a search."""
    from forecast_pipeline.cli import printing
    from forecast_pipeline.defs.local import run_retrain

    dataset = _dataset(context, project, name)
    overrides = settings_of(assignments, workers=workers, device=device)
    run_retrain(dataset.project, dataset.name, overrides, promote=promote)
    printing.deployment(dataset.artifacts.current("deployed_model").summary)
    printing.cautions(dataset.artifacts.current("forecast").summary)
    print(f"Forecast: {dataset.output / 'forecast.csv'}")


def versions(context: typer.Context, name: DatasetName, project: ProjectFolder = None) -> None:
    """List the kept models, and the decisions that deployed them."""
    from forecast_pipeline.cli import printing

    printing.versions(_dataset(context, project, name).versions)


def rollback(
    context: typer.Context,
    name: DatasetName,
    version: Annotated[
        int | None, typer.Argument(metavar="[VERSION]", help="By default the one before.", show_default=False)
    ] = None,
    project: ProjectFolder = None,
) -> None:
    """Deploy an earlier model, and pin it until `release`."""
    from forecast_pipeline.cli import printing
    from forecast_pipeline.defs.local import run_rollback

    dataset = _dataset(context, project, name)
    state = run_rollback(dataset.project, dataset.name, version)
    print(f"Version {state.version} is deployed, and pinned until: forecast-pipeline release {dataset.name}")
    printing.cautions(dataset.artifacts.current("forecast").summary)
    print(f"Forecast: {dataset.output / 'forecast.csv'}")


def release(context: typer.Context, name: DatasetName, project: ProjectFolder = None) -> None:
    """Let new models replace a pinned one again."""
    from forecast_pipeline.defs.local import run_release

    dataset = _dataset(context, project, name)
    state = run_release(dataset.project, dataset.name)
    print(f"Version {state.version} is deployed, and a better model may replace it.")


def prune(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATASET]...", help="By default all of data/.", show_default=False),
    ] = None,
    keep: Annotated[int, typer.Option(metavar="N", min=0, help="The newest of each kind to keep.")] = 3,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List, and remove nothing.")] = False,
    project: ProjectFolder = None,
) -> None:
    """Remove old artifacts and model versions."""
    from rich.filesize import decimal

    from forecast_pipeline.stages import cleanup

    datasets = [_dataset(context, project, n) for n in names or project_of(context, project).dataset_names()]
    for dataset in datasets:
        removed = cleanup.prune(dataset, keep, dry_run)
        for path, size in removed if dry_run else ():
            print(f"{decimal(size):>10}  {path}")
        total = decimal(sum(size for _, size in removed))
        print(f"{dataset.name}: {'would remove' if dry_run else 'removed'} {len(removed)} items, {total}")


def export(
    context: typer.Context,
    name: DatasetName,
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A new folder, or a file.onnx.", show_default=False)
    ],
    version: Annotated[int | None, option("--version", "N", "By default the deployed one.")] = None,
    project: ProjectFolder = None,
) -> None:
    """Save a model as a folder for Python, or as ONNX."""
    from forecast_pipeline.serving.model import Model

    kept = _dataset(context, project, name).versions
    folder = kept.deployed()
    if version is not None:
        if version not in kept.kept():
            raise UserError(f"There is no version {version}. Kept: {', '.join(map(str, kept.kept()))}.")
        folder = kept.path(version)
    model = Model.load(folder)
    if path.suffix.lower() == ".onnx":
        with warnings.catch_warnings(record=True, category=UserWarning) as notes:
            model.export_onnx(path)
        for note in notes:
            print(note.message)
    else:
        model.save(path)
    print(f"Wrote version {model.card.version} to {path}")
