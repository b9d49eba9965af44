"""The parts of a forecast that has been issued."""

from collections.abc import Sequence

import pandas as pd

from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.schema import changed, part
from forecast_pipeline.series.issuing import NOW
from forecast_pipeline.serving.explanation import explain
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.stages.deployment import current_windows
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset


def explained_forecast(dataset: Dataset, forecast: Artifact, series: Sequence[str]) -> pd.DataFrame | None:
    """None if it cannot be made again: its model is no longer kept, or its times have passed."""
    folder = dataset.versions.path(forecast.summary["model_version"])
    if not folder.exists():
        return None
    model, as_of = Fitted.load(folder), dataset.settings.as_of or NOW
    blueprint = model.card.blueprint
    windows = current_windows(dataset, forecast.source("clean_series"), blueprint, as_of)
    output = OutputSettings(**(changed(blueprint.output) | changed(part(dataset.settings, OutputSettings))))
    frame, issued = (
        explain(model, windows, output, series),
        pd.read_parquet(forecast.path / "forecast.parquet"),
    )
    return frame if frame["ds"].tolist() == issued["ds"][issued["unique_id"].isin(series)].tolist() else None
