"""The command that replays operation."""

from typing import Annotated

import typer

from forecast_pipeline.cli.options import (
    Assignments,
    DatasetName,
    Device,
    ProjectFolder,
    Workers,
    option,
    project_of,
    settings_of,
)


def backtest(
    context: typer.Context,
    name: DatasetName,
    refits: Annotated[
        str | None,
        option(
            "--refits", "N|schedule", "How often to train: N times, or at each retrain_cron. By default 6."
        ),
    ] = None,
    start: Annotated[
        str | None, option("--start", "TIME", "The first time to forecast. By default after validation.")
    ] = None,
    time_limit: Annotated[float | None, option("--time-limit", "SECONDS", "The next run continues.")] = None,
    workers: Workers = None,
    device: Device = None,
    assignments: Assignments = None,
    project: ProjectFolder = None,
) -> None:
    """Retrain the champion through history, and score what it would have issued."""
    from forecast_pipeline.api import backtesting
    from forecast_pipeline.api.progress import command_progress
    from forecast_pipeline.cli import printing

    given = settings_of(assignments, time_limit=time_limit, workers=workers, device=device)
    with command_progress() as report:
        result = backtesting.backtest(
            name,
            refits=refits,
            start=start,
            project=project_of(context, project).root,
            progress=report,
            **given,
        )
    printing.backtest(result)
