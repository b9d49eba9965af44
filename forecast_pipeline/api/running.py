"""Everything up to the report and the forecast, through the Dagster assets."""

import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from forecast_pipeline.api.datasets import as_overrides, request
from forecast_pipeline.api.result import Result
from forecast_pipeline.series.loading import Source
from forecast_pipeline.stages.run import Progress, print_notices
from forecast_pipeline.storage.project import Project


def run(
    data: Source,
    *,
    project: str | os.PathLike[str] = ".",
    name: str | None = None,
    experiment: str | None = None,
    promote: bool = False,
    progress: Callable[[Progress], None] = print_notices,
    **settings: Any,
) -> Result:
    """Tune, test, deploy and forecast a file, a DataFrame or a dataset, as `forecast-pipeline run` does.

    A DataFrame is kept in the project as the dataset `name`, by default its target's name.
    """
    started, home, overrides = time.time(), Project(Path(project)), as_overrides(settings)
    name = request(home, data, overrides, name, experiment).accept()

    from forecast_pipeline.defs.local import run_tune

    with warnings.catch_warnings():
        # Dagster says this of its own event loop when another is running, as in a notebook.
        warnings.filterwarnings("ignore", "coroutine .*shutdown_asyncgens", RuntimeWarning)
        error = run_tune(home, [name], overrides, progress, promote=promote, started=started)[name]
    if error is not None:
        raise error
    return Result.of(home.dataset(name, overrides))
