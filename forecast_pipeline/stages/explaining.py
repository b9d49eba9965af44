"""The parts of a forecast that has been issued."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecast_pipeline.series.issuing import NOW
from forecast_pipeline.serving.explanation import explain
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.stages.deployment import current_windows
from forecast_pipeline.stages.forecast import output_of
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

SECONDS = 0.5  # every report pays them


def explained_forecast(dataset: Dataset, forecast: Artifact, series: Sequence[str]) -> pd.DataFrame | None:
    """None if it cannot be made again: its model is no longer kept, or its times have passed."""
    folder = dataset.versions.path(forecast.summary["model_version"])
    if not folder.exists():
        return None
    model, as_of = Fitted.load(folder), dataset.settings.as_of or NOW
    blueprint = model.card.blueprint
    windows = current_windows(dataset, forecast.source("clean_series"), blueprint, as_of)
    issued = pd.read_parquet(forecast.path / "forecast.parquet")
    issued, origins = issued[issued["unique_id"].isin(series)], windows.end[np.isin(windows.ids, series)]
    if list(windows.stamps(windows.leads(origins)[windows.delivered(origins)])) != list(issued["ds"]):
        return None
    return explain(
        model, windows, output_of(dataset, blueprint), series, SECONDS, issued["forecast"].to_numpy()
    )
