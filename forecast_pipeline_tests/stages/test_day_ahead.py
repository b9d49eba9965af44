"""A forecast issued at a set local time, for the next local day."""

import shutil

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.series.origins import independent_horizons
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
