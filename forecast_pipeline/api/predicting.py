"""Forecasts from a model that exists. Nothing here trains."""

import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from forecast_pipeline.api.datasets import as_overrides, find_dataset
from forecast_pipeline.errors import InputWarning, UserError
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.schema import changed, part
from forecast_pipeline.series.issuing import NOW, as_it_stood
from forecast_pipeline.series.loading import Source
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.settings import require_usable
from forecast_pipeline.stages.data import deployed_reading, spelling_of
from forecast_pipeline.storage.project import Dataset, Project

if TYPE_CHECKING:
    from forecast_pipeline.api.model import Model


def load(folder: str | os.PathLike[str]) -> "Model":
    """A model from `Model.save` or `forecast-pipeline export`, or a version in `output/<dataset>/models`."""
    from forecast_pipeline.api.model import Model

    return Model.load(folder)


def predict(
    dataset: str | os.PathLike[str],
    data: Source | None = None,
    *,
    project: str | os.PathLike[str] = ".",
    weather: Source | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Forecast with a dataset's deployed model, or with the saved model in a folder.

    Without `data` it reads the dataset's newest rows, and renews its `forecast.csv` unless `as_of` lies
    before the last of them.
    """
    home, overrides = Project(Path(project)), as_overrides(settings)
    require_usable(overrides)
    if str(dataset) not in home.dataset_names() and (Path(dataset) / "model.json").is_file():
        if data is None:
            raise UserError(f"{dataset} is a saved model. Give the rows to forecast from after it.")
        return load(dataset).predict(data, weather=weather, recalibrate=True, **overrides)

    found = find_dataset(home, dataset, overrides)
    if data is None and weather is None and not _is_replay(found):
        return _refresh(found, overrides)
    usable = changed(part(found.settings, OutputSettings)) | spelling_of(found) | overrides
    model = load(found.versions.deployed())
    with given_or_own(found, model, data, weather) as (rows, forecasts):
        return model.predict(rows, weather=forecasts, recalibrate=True, **usable)


@contextmanager
def given_or_own(
    dataset: Dataset, model: "Model", data: Source | None, weather: Source | None
) -> Iterator[tuple[Source, Source | None]]:
    """The rows and the weather for a model: those that the caller gave, or else the dataset's newest."""
    rows = dataset.source if data is None else None
    needs_weather = model.card.blueprint.reading.weather_file and weather is None
    forecasts = dataset.settings.weather_file if needs_weather else None
    with dataset.fetched(rows), dataset.fetched(forecasts):
        yield dataset.source if data is None else data, forecasts or weather


def _is_replay(dataset: Dataset) -> bool:
    """Whether `as_of` lies before the last reading. Such a forecast must not replace the current one."""
    if (as_of := dataset.settings.as_of) in (None, NOW):
        return False
    reading = dataclasses.replace(part(dataset.settings, ReadSettings), **deployed_reading(dataset))
    with dataset.fetched(dataset.source):
        raw = read(dataset.source, reading)
    return as_it_stood(raw, str(as_of), 0) is not raw


def _refresh(dataset: Dataset, overrides: Mapping[str, Any]) -> pd.DataFrame:
    from forecast_pipeline.defs.local import run_refresh

    run_refresh(dataset.project, dataset.name, overrides)
    artifact = dataset.artifacts.current("forecast")
    frame = pd.read_parquet(artifact.path / "forecast.parquet")
    frame.attrs |= {name: artifact.summary[name] for name in ("fallback_reasons", "warnings")}
    for warning in frame.attrs["warnings"]:
        warnings.warn(warning, InputWarning, stacklevel=3)
    return frame
