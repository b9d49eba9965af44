"""The list of commands."""

from typing import Annotated

import typer

from forecast_pipeline.cli import backtesting, forecasting, operating, predicting
from forecast_pipeline.cli.options import ProjectFolder

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"forecast-pipeline {version('forecast-pipeline')}")
        raise typer.Exit


@app.callback()
def _start(
    context: typer.Context,
    project: ProjectFolder = None,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Turn a series file into a tuned forecast, with the evidence for it."""
    context.obj = project


for command in (
    forecasting.run,
    forecasting.inspect,
    predicting.predict,
    predicting.explain,
    backtesting.backtest,
    forecasting.settings,
    operating.ui,
    operating.retrain,
    operating.versions,
    operating.rollback,
    operating.release,
    operating.prune,
    operating.export,
):
    app.command()(command)
