"""Why a model that exists forecasts what it does. Nothing here trains or writes."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from forecast_pipeline.api.datasets import as_overrides, find_dataset
from forecast_pipeline.api.predicting import given_or_own, load
from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.schema import changed, part
from forecast_pipeline.series.loading import Source
from forecast_pipeline.settings import require_usable
from forecast_pipeline.stages.data import spelling_of
from forecast_pipeline.storage.project import Project


def explain(
    dataset: str | os.PathLike[str],
    data: Source | None = None,
    *,
    project: str | os.PathLike[str] = ".",
    weather: Source | None = None,
    series: str | Iterable[object] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """The forecast that `predict` gives for the same arguments, split as by `Model.explain`."""
    home, overrides = Project(Path(project)), as_overrides(settings)
    require_usable(overrides)
    if str(dataset) not in home.dataset_names() and (Path(dataset) / "model.json").is_file():
        if data is None:
            raise UserError(f"{dataset} is a saved model. Give the rows to forecast from after it.")
        return load(dataset).explain(data, weather=weather, series=series, **overrides)

    found = find_dataset(home, dataset, overrides)
    usable = changed(part(found.settings, OutputSettings)) | spelling_of(found) | overrides
    model = load(found.versions.deployed())
    if data is None and weather is None:
        usable["as_of"] = found.settings.as_of
    with given_or_own(found, model, data, weather) as (rows, forecasts):
        return model.explain(rows, weather=forecasts, series=series, **usable)
