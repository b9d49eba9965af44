import numpy as np
import pandas as pd
import pytest
import torch

from forecast_pipeline.forecasters import named
from forecast_pipeline.forecasters.base import forecast_all
from forecast_pipeline.models.features import Features
from forecast_pipeline.models.ridge import Ridge
from forecast_pipeline.models.training import Training
from forecast_pipeline_tests.training_data import hourly_windows, wave


@pytest.mark.parametrize("seed", range(5))
def test_ridge_equals_a_weighted_regression_of_each_lead_on_its_measured_rows(seed):
    random = np.random.default_rng(seed)
    shared, own, target = (
        random.normal(size=(90, 4)),
        random.normal(size=(90, 3, 2)),
        random.normal(size=(90, 3)),
    )
    target[random.random(target.shape) < 0.05] = np.nan
    weights, penalties = random.uniform(0.2, 1, 90), random.uniform(0.01, 1, 4)
    features = Features(torch.tensor(shared), torch.tensor(own))
    solved = Ridge(features, torch.tensor(target), torch.tensor(weights)).solve(torch.tensor(penalties), 0.3)
    for lead in range(3):
        design, rows = np.column_stack([shared, own[:, lead], np.ones(90)]), ~np.isnan(target[:, lead])
        weighted = design[rows].T * weights[rows] / weights.sum()
        normal = weighted @ design[rows] + np.diag([*penalties, 0.3, 0.3, 0])
        expected = design @ np.linalg.solve(normal, weighted @ target[rows, lead])
        np.testing.assert_allclose(solved.predict(features)[:, lead], expected, atol=1e-6)


def coming(name, windows, origins):
    training, _ = Training.fit(windows, origins.fold_stops[0], origins.valid)
    return forecast_all({name: named(name)()}, training.anchor, windows, windows.end)[name].point[0]


@pytest.mark.parametrize("median_filter", [1, 5])
def test_the_naive_forecasts_repeat_the_last_value_and_the_last_day_as_measured(median_filter):
    values = wave()
    windows, origins = hourly_windows(values, horizon=30, median_filter=median_filter)
    naive, seasonal = (coming(name, windows, origins) for name in ("naive", "seasonal_naive"))
    np.testing.assert_allclose(naive, values[-1], rtol=1e-5)
    np.testing.assert_allclose(seasonal, [*values[-24:], *values[-24:-18]], rtol=1e-5)


def test_a_holiday_is_forecast_as_a_sunday_though_no_training_row_held_one():
    times = pd.date_range("2023-01-09", "2023-04-06 23:00", freq="h")  # Good Friday comes next
    working = (times.day_of_week < 5) & (times.hour >= 8) & (times.hour < 18)
    values = 100 + 40 * working + np.random.default_rng(0).normal(0, 1, len(times))
    noon = {}
    for holidays in (None, "DE"):
        windows, origins = hourly_windows(values, start=times[0], horizon=24, holidays=holidays)
        noon[holidays] = coming("linear", windows, origins)[12]
    assert noon == pytest.approx({None: 140, "DE": 100}, abs=4)
