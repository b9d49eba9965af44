import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.stages import checks, due
from forecast_pipeline.stages.order import materialize
from forecast_pipeline_tests.samples import hourly_load, tuned_dataset


def last_forecast(dataset):
    return pd.read_csv(dataset.output / "forecast.csv")["forecast"].to_numpy()


def test_the_live_error_is_that_of_the_issued_forecasts_on_the_newest_steps(dataset, arrive, rows):
    issued = [last_forecast(dataset)]
    for end in (486, 492, 498):
        live = materialize(arrive(rows[:end], drift_steps=10), "forecast").summary["live"]
        issued.append(last_forecast(dataset))
    errors = (np.concatenate(issued[:3]) - rows["load"][480:498])[-10:]
    assert (live["steps"], live["rmse"]) == (10, pytest.approx(np.sqrt(np.mean(errors**2))))
    test_error = dataset.artifacts.current("champion").summary["metrics"]["rmse"]
    assert live["ratio"] == pytest.approx(live["rmse"] / test_error)
    assert len(list((dataset.output / "issued").iterdir())) == 4
    assert len(pd.read_parquet(dataset.output / "scored_forecasts.parquet")) == 10


def test_of_two_forecasts_from_one_cutoff_the_later_is_scored(dataset, arrive, rows):
    corrected = rows.copy()
    corrected.loc[479, "load"] += 40
    materialize(arrive(corrected[:480]), "forecast")
    reissued = last_forecast(dataset)
    materialize(arrive(corrected[:486]), "forecast")
    assert pd.read_parquet(dataset.output / "scored_forecasts.parquet")["forecast"].tolist() == pytest.approx(
        reissued
    )


def test_large_errors_are_drift_only_once_there_are_enough_of_them(dataset, arrive, rows):
    wild = rows.assign(load=rows["load"] + np.where(rows.index < 480, 0, 80 * (rows.index // 6 % 2 - 0.5)))
    for end, drifted in ((486, False), (492, True)):
        later = arrive(wild[:end], drift_steps=12)
        assert checks.no_drift(later, materialize(later, "forecast")).passed != drifted
        assert bool(due.drifted_forecast(later)) == drifted
    later.versions.roll_back(1)
    assert due.drifted_forecast(later) is None


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        (lambda frame: frame.drop(columns="time"), {}),
        (lambda frame: frame.assign(time=frame["time"].dt.tz_localize("UTC")), {"timezone": "Europe/Berlin"}),
        (
            lambda frame: pd.concat(
                [frame.assign(site="a"), frame.assign(site="b", load=frame["load"] * 1000)]
            ),
            {"series_id": "site"},
        ),
    ],
    ids=["no time column", "a zone", "a panel"],
)
def test_drift_is_seen_in_every_kind_of_series(tmp_path, arrive, shape, settings):
    rows = hourly_load(492)
    rows.loc[486:, "load"] += 100
    tuned_dataset(tmp_path, shape(rows[:480]), **settings)
    for end, drifted in ((486, False), (492, True)):
        later = arrive(shape(rows[:end]), drift_steps=6, drift_ratio=3, **settings)
        assert materialize(later, "forecast").summary["live"]["steps"] == 6
        assert bool(due.drifted_forecast(later)) == drifted
