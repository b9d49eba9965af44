"""What each family is there to learn."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.stages.outputs import tuned


def test_trees_and_the_network_learn_a_power_curve_that_linear_cannot(tmp_path):
    random = np.random.default_rng(0)
    wind = random.uniform(0, 25, 1500)
    power = np.where(wind < 22, np.clip(wind / 12, 0, 1) ** 3, 0) + random.normal(0, 0.02, 1500)
    frame = hourly_load(1500).assign(load=power, wind=wind)
    training = {"steps": 600, "feature_noise": 0.1, "learning_rate": 0.01, "default_space": False}
    errors = tuned(tmp_path, frame, target="load", future_covariates=["wind"], **training).metrics["rmse"]
    assert max(errors["trees"], errors["gwo"]) < 0.5 * errors["linear"]


@pytest.mark.parametrize("level", [1000, -1000])
def test_ets_and_theta_continue_a_growing_monthly_season(tmp_path, level):
    months = np.arange(150)
    sales = level * (1 + months / 300) * (1 + 0.2 * np.sin(np.pi * months / 6))
    sales += np.random.default_rng(0).normal(0, 5, 150)
    frame = pd.DataFrame({"month": pd.date_range("2005", periods=150, freq="MS"), "sales": sales})
    errors = tuned(tmp_path, frame).metrics["rmse"]
    assert max(errors["ets"], errors["theta"]) < 0.25 * errors["naive"]


def test_ets_and_theta_leave_hourly_series_alone_unless_asked(tmp_path):
    outputs = tuned(tmp_path, hourly_load(), forecasters={"ets": True, "trees": False})
    assert {"ets", "theta", "trees"} & set(outputs.metrics.index) == {"ets"}
    assert set(outputs.summary("champion")["left_out"]) == {"trees", "chronos"}
