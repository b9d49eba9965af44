"""A forecast issued at a set local time, for the next local day."""

import shutil
import time

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.series.origins import independent_horizons
from forecast_pipeline.stages.due import needs_refresh
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.stages.task import Task
from forecast_pipeline_tests.samples import make_dataset
from forecast_pipeline_tests.stages.outputs import tuned

BERLIN = "Europe/Berlin"


def rows_until(last, step="h", rows=1500):
    times = pd.date_range(end=last, periods=rows, freq=step, tz=BERLIN)
    load = 100 + 30 * (times.hour >= 8) + np.random.default_rng(0).normal(0, 1, rows)
    return pd.DataFrame({"time": times, "load": load})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("day-ahead")
    return tuned(root, rows_until("2022-11-03 10:00"), issue_time="10:00", timezone=BERLIN)


def test_only_cutoffs_at_the_issue_time_and_the_leads_of_the_next_day_are_scored(run):
    predictions = run.predictions
    assert set(predictions["cutoff"].dt.strftime("%H:%M")) == {"10:00"}
    assert set(predictions["ds"].dt.date - predictions["cutoff"].dt.date) == {pd.Timedelta(days=1)}
    hours = predictions.groupby(predictions["ds"].dt.strftime("%m-%d")).size()
    assert hours.pop("10-30") == 25
    assert set(hours) == {24}
    by_hand = np.sqrt(np.mean((predictions["champion"] - predictions["y"]) ** 2))
    assert run.metrics["rmse"]["champion"] == pytest.approx(by_hand)


@pytest.mark.parametrize(
    ("last", "day", "hours"),
    [
        ("2022-11-03 10:00", "2022-11-04", 24),
        ("2023-03-25 10:00", "2023-03-26", 23),
        ("2023-10-28 10:00", "2023-10-29", 25),
        ("2023-10-28 00:00", "2023-10-29", 25),
        ("2023-10-28 23:00", "2023-10-29", 25),
    ],
)
def test_the_forecast_is_the_whole_next_local_day(run, last, day, hours):
    forecast = run.model.predict(rows_until(last))
    assert list(forecast["ds"]) == list(pd.date_range(day, periods=hours, freq="h", tz=BERLIN))
    assert (forecast["lo_80"] < forecast["hi_80"]).all()


def test_an_issue_time_in_the_repeated_hour_is_scored_once_a_day(tmp_path):
    frame = rows_until("2022-11-03 02:15", "15min", 4000)
    cutoffs = tuned(tmp_path, frame, issue_time="02:15", timezone=BERLIN).predictions["cutoff"]
    days = cutoffs.drop_duplicates().dt.strftime("%m-%d")
    assert days.is_unique
    assert "10-30" in set(days)


def test_the_gate_counts_one_origin_a_day(run, tmp_path):
    shutil.copytree(run.dataset.project.root, tmp_path, dirs_exist_ok=True)
    earlier, later = rows_until("2022-11-03 10:00"), rows_until("2022-11-08 11:00", rows=121)
    dataset = make_dataset(tmp_path, pd.concat([earlier, later]), issue_time="10:00", timezone=BERLIN)
    *_, decided = (materialize(dataset, stage) for stage in ("raw_series", "clean_series", "deployed_model"))
    assert decided.summary["action"] == "waiting" and "on 4 origins" in decided.summary["reason"]


def test_a_blend_is_checked_on_as_many_horizons_as_there_are_days(run):
    task = Task(run.dataset, run.dataset.artifacts.current("windows"))
    assert independent_horizons(task.windows, task.origins.valid).sum() == len(task.origins.valid)


def test_with_late_readings_the_tests_are_of_the_day_after_the_issue(tmp_path):
    run = tuned(
        tmp_path, rows_until("2022-11-03 23:00"), issue_time="10:00", timezone=BERLIN, data_delay="11h"
    )
    predictions = run.predictions
    assert set(predictions["cutoff"].dt.strftime("%H:%M")) == {"23:00"}
    assert set(predictions["ds"].dt.date - predictions["cutoff"].dt.date) == {pd.Timedelta(days=2)}
    assert set(run.forecast["ds"].dt.strftime("%m-%d")) == {"11-05"}


@pytest.mark.parametrize("last", ["2022-11-09 23:00", "2022-11-08 20:00"])
def test_a_forecast_made_this_morning_is_for_tomorrow_however_late_the_readings(run, last):
    forecast = run.model.predict(rows_until(last), as_of="2022-11-10 10:00")
    assert list(forecast["ds"]) == list(pd.date_range("2022-11-11", periods=24, freq="h", tz=BERLIN))
    assert set(forecast["cutoff"]) == {pd.Timestamp(last, tz=BERLIN)}
    np.testing.assert_allclose(forecast["forecast"], 100 + 30 * (np.arange(24) >= 8), atol=3)


def test_an_unattended_forecast_is_for_tomorrow_and_is_due_again_at_the_next_issue_time(
    tmp_path, monkeypatch
):
    today = pd.Timestamp.now(BERLIN).tz_localize(None).normalize()
    run = tuned(
        tmp_path, rows_until(today - pd.Timedelta("1h"), rows=900), issue_time="10:00", timezone=BERLIN
    )
    assert set(run.forecast["ds"].dt.date) == {(today + pd.Timedelta("1D")).date()}
    assert not needs_refresh(run.dataset)
    due = run.summary("forecast")["next_issue"]
    assert pd.Timestamp(due, unit="s", tz=BERLIN).round("min").strftime("%H:%M") == "10:00"
    monkeypatch.setattr(time, "time", lambda: due + 1)
    assert needs_refresh(run.dataset)


def test_weather_issued_after_the_last_reading_but_by_the_issue_time_is_used(tmp_path):
    times = pd.date_range("2023-01-02", periods=42 * 48, freq="30min")
    t = pd.Series(np.random.default_rng(0).normal(10, 5, len(times)), times)
    weather = pd.concat(
        pd.DataFrame({"issued_at": day + pd.Timedelta("10h"), "time": ahead.index, "t": ahead.to_numpy()})
        for day in times[:-48:48]
        for ahead in [t[str((day + pd.Timedelta("1D")).date())]]
    )
    weather.to_csv(tmp_path / "weather.csv", index=False)
    frame = pd.DataFrame({"time": times, "load": 200 - 3 * t.to_numpy()})[: 40 * 48 + 20]  # to 09:30
    settings = {
        "future_covariates": ["t"],
        "weather_file": str(tmp_path / "weather.csv"),
        "data_delay": "30min",
    }
    run = tuned(tmp_path, frame, issue_time="10:00", forecasters={"trees": False}, **settings)
    assert not run.forecast["fallback"].any()
    assert np.abs(run.forecast["forecast"].to_numpy() - (200 - 3 * t[-48:].to_numpy())).mean() < 3
    assert run.metrics["rmse"]["champion"] < 4  # 15 without that weather
