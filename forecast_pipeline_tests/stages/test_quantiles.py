"""Intervals that know the situation, and the series' own limits."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.serving.fitting import fit_model
from forecast_pipeline.stages import checks
from forecast_pipeline.stages.task import Task
from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.stages.outputs import tuned

TRAINED = {"horizon": 24, "steps": 300, "default_space": False}


@pytest.fixture(scope="module")
def rush(tmp_path_factory):
    """Ten times the noise from 7 to 10 o'clock."""
    frame = hourly_load(3000)
    frame["load"] = 100 + np.where(frame["time"].dt.hour.between(7, 10), 10, 1) * np.random.default_rng(
        0
    ).normal(size=3000)
    return tuned(
        tmp_path_factory.mktemp("rush"), frame, quantiles=[0.5, 0.05, 0.9], levels=[20, 40, 60], **TRAINED
    )


def test_the_interval_is_wide_at_the_rush_hour_and_narrow_at_night(rush):
    forecast = rush.forecast.set_index(rush.forecast["ds"].dt.hour)
    width = forecast["hi_80"] - forecast["lo_80"]
    assert width[8] == pytest.approx(25.6, rel=0.3) and width[22] == pytest.approx(2.56, rel=0.3)
    assert checks.intervals_cover_at_all_times(
        rush.dataset, rush.dataset.artifacts.current("champion")
    ).passed


def test_any_quantile_is_a_column_in_order(rush):
    forecast = rush.forecast
    assert (np.diff(forecast[["q_0.05", "lo_80", "lo_20", "q_0.5", "hi_20", "q_0.9"]]) > 0).all()
    assert forecast["q_0.9"].equals(forecast["hi_80"])
    with pytest.raises(UserError, match="between 0 and 1"):
        rush.model.predict(hourly_load(), quantiles=[95])


def test_the_leaderboard_scores_the_quantiles_that_were_delivered(rush):
    table, losses = rush.predictions, []
    for level in (20, 40, 60, 80):
        for end, p in (("lo", 0.5 - level / 200), ("hi", 0.5 + level / 200)):
            miss = table["y"] - table[f"champion-{end}-{level}"]
            losses.append(np.maximum(p * miss, (p - 1) * miss).mean())
    held = table["y"].between(table["champion-lo-80"], table["champion-hi-80"])
    scores = rush.metrics.loc["champion"]
    assert (scores["pinball"], scores["coverage_80"]) == pytest.approx((np.mean(losses), held.mean()))
    assert scores["lowest_coverage_80"] == pytest.approx(held.groupby(table["ds"].dt.hour).mean().min())
    assert scores["pinball"] < 0.9 * rush.metrics["pinball"]["linear"]


def test_a_real_forecast_equals_the_test_forecast_of_a_model_on_the_same_rows(tmp_path):
    frame = hourly_load()
    outputs = tuned(tmp_path, frame, split=[400, 74, 6], upper_bound=110)
    model = outputs.model
    windows, task = (
        model.prepare(frame[:474]),
        Task(outputs.dataset, outputs.dataset.artifacts.current("windows")),
    )
    real = fit_model(model.card, model.calibration, windows, windows.end, task.workers)
    np.testing.assert_allclose(
        real.blend(windows, windows.end).point[0], outputs.predictions["champion"], rtol=1e-6
    )


def test_the_sun_is_exactly_zero_at_night(tmp_path):
    frame = hourly_load(1200)
    clouds = np.random.default_rng(0).uniform(0.3, 1, 50).repeat(24)
    frame["load"] = (800 * clouds * np.sin(np.pi * (frame["time"].dt.hour - 6) / 12)).clip(lower=0).round()
    outputs = tuned(tmp_path, frame, horizon=24)
    for table, columns in (
        (outputs.forecast, ["forecast", "lo_80", "hi_80"]),
        (outputs.predictions, ["champion", "champion-hi-80", "linear"]),
    ):
        night = ~table["ds"].dt.hour.between(7, 17)
        assert (table.loc[night, columns] == 0).all(axis=None) and (table.loc[~night, columns[0]] > 0).all()


def test_rare_events_are_not_taken_for_a_time_that_is_always_zero(tmp_path):
    frame = hourly_load(1200).assign(load=5.0 * (np.random.default_rng(0).random(1200) < 0.05))
    assert (tuned(tmp_path, frame, horizon=24, levels=[99]).forecast["hi_99"] > 0).all()


@pytest.mark.parametrize(
    ("settings", "once_negative", "crosses"),
    [
        ({}, False, False),
        ({}, True, True),
        ({"lower_bound": -50}, False, True),
        ({"own_limits": False}, False, True),
    ],
)
def test_only_what_has_been_negative_or_may_be_is_forecast_negative(
    tmp_path, settings, once_negative, crosses
):
    frame = pd.DataFrame({"day": pd.date_range("2023", periods=300), "level": np.arange(300.0, 0, -1)})
    if once_negative:
        frame.loc[:3, "level"] = [-1.5, 80, 160, 240]
    model = tuned(tmp_path, frame, **settings).model
    forecast = model.predict(frame[150:])  # the rows that are given need not show it
    assert (forecast["forecast"].min() < -1) if crosses else (forecast["lo_80"].min() == 0)
