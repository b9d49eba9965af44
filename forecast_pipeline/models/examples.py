"""The data of a training: windows with their targets and the baselines' forecasts, fold by fold."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from forecast_pipeline.series.model_rows import ModelRows

Fitness = Literal["rmse", "mae", "mape"]


@dataclass(frozen=True)
class Examples:
    origins: np.ndarray
    given: np.ndarray  # (origins, leads, ...): the baselines' forecasts, or the features of some leads
    target: np.ndarray  # (origins, leads), scaled as the head works; NaN where it does not count
    recency: np.ndarray  # (origins,) from 0 at a series' first training row to 1 at its last


@dataclass(frozen=True)
class Validation:
    """The windows that are scored during training, as a network takes them."""

    batch: tuple[np.ndarray, ...]
    guides: np.ndarray
    leads: tuple[np.ndarray, ...]
    actual: np.ndarray  # (origins, horizon) in the target's unit; NaN where it does not count
    offset: np.ndarray  # (origins, 1): with `scale`, takes a prediction back to the target's unit
    scale: np.ndarray
    unit: np.ndarray  # (origins, 1): what errors are divided by, so that a panel's series weigh alike


@dataclass(frozen=True)
class Fold:
    rows: ModelRows
    whole: Examples  # for the heads that emit the whole horizon
    per_lead: Examples
    valid: Validation | None = None


@dataclass(frozen=True)
class TrainingData:
    key: str  # equal keys mean equal data, so a worker needs it only once
    folds: tuple[Fold, ...]
    fitness: Fitness = "rmse"


def fitness_of(predicted: np.ndarray, actual: np.ndarray, unit: np.ndarray, kind: Fitness) -> float:
    """NaN if any prediction that counts is NaN."""
    counted = ~np.isnan(actual)
    errors = np.abs((predicted - actual) / (actual / 100 if kind == "mape" else unit))[counted]
    return float(np.sqrt(np.mean(errors**2)) if kind == "rmse" else np.mean(errors))
