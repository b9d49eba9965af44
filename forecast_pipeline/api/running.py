"""Everything up to the report and the forecast, through the Dagster assets."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from forecast_pipeline.api.datasets import as_overrides, request
from forecast_pipeline.api.progress import Shown, showing_progress
from forecast_pipeline.api.result import Result
from forecast_pipeline.series.loading import Source
from forecast_pipeline.storage.project import Project


@contextmanager
def beside_an_event_loop() -> Iterator[None]:
    """Dagster warns of its own event loop when another is running, as in a notebook."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "coroutine .*shutdown_asyncgens", RuntimeWarning)
        yield


def run(
    data: Source,
    *,
    project: str | os.PathLike[str] = ".",
    name: str | None = None,
    experiment: str | None = None,
    promote: bool = False,
    progress: Shown = True,
    **settings: Any,
) -> Result:
    """Tune, test, deploy and forecast a file, a DataFrame or a dataset, as `forecast-pipeline run` does.

    A DataFrame is kept in the project as the dataset `name`, by default its target's name.
    """
    started, home, overrides = time.time(), Project(Path(project)), as_overrides(settings)
    name = request(home, data, overrides, name, experiment).accept()

    with showing_progress(progress) as show, beside_an_event_loop():
        from forecast_pipeline.defs.local import run_tune

        error = run_tune(home, [name], overrides, show, promote=promote, started=started)[name]
    if error is not None:
        raise error
    return Result.of(home.dataset(name, overrides))
