"""Many series under one global model, and what is delivered: levels and bounds."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.stages.outputs import tuned

SIZES = {"large": 1000.0, "medium": 10.0, "small": 0.1}


def feeder(name, size, rows=400, seed=0):
    frame = hourly_load(rows, seed)
    return frame.assign(load=size * frame["load"], feeder=name)


def panel():
    return pd.concat(feeder(name, size, seed=seed) for seed, (name, size) in enumerate(SIZES.items()))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return tuned(tmp_path_factory.mktemp("panel"), panel(), levels=[50, 95])


def test_each_series_is_forecast_and_scored_on_its_own_scale(run):
    scores = run.table("champion", "series_metrics").query("model == 'champion'").set_index("unique_id")
    for name, size in SIZES.items():
        own = run.predictions[run.predictions["unique_id"] == name]
        assert scores["mae"][name] == pytest.approx((own["champion"] - own["y"]).abs().mean())
        assert scores["mae"][name] < 4 * size
        forecast = run.forecast[run.forecast["unique_id"] == name]
        assert (forecast["hi_80"] - forecast["lo_80"]).between(3 * size, 15 * size).all()


def test_intervals_of_all_levels_nest_around_the_forecast(run):
    ends = ["lo_95", "lo_80", "lo_50", "forecast", "hi_50", "hi_80", "hi_95"]
    assert (np.diff(run.forecast[ends]) >= 0).all()
    columns = ["champion" if end == "forecast" else f"champion-{end.replace('_', '-')}" for end in ends]
    assert (np.diff(run.predictions[columns]) >= 0).all()


def test_series_far_too_short_get_a_labelled_baseline_and_change_no_other(run, tmp_path):
    short, single = feeder("new", 500.0, rows=5), feeder("newest", 500.0, rows=1)
    mixed = tuned(tmp_path, pd.concat([panel(), short, single]), levels=[50, 95])
    assert mixed.summary("windows")["too_short"] == ["new", "newest"]
    forecast = mixed.forecast.set_index("unique_id")
    assert set(forecast.index[forecast["fallback"]]) == {"new", "newest"}
    np.testing.assert_allclose(forecast["forecast"]["new"], short["load"].iloc[-1], rtol=1e-6)
    assert (forecast["hi_80"] - forecast["lo_80"])["newest"].min() > 500
    columns = ["forecast", "lo_80", "hi_80"]
    np.testing.assert_allclose(forecast.loc[list(SIZES), columns], run.forecast[columns], rtol=1e-5)
    pd.testing.assert_frame_equal(mixed.predictions, run.predictions)


def test_a_series_is_forecast_alike_alone_or_among_others(run):
    alone = run.model.predict(feeder("medium", 10.0, seed=1))
    np.testing.assert_allclose(alone["forecast"], run.forecast["forecast"][6:12], rtol=1e-5)


def test_a_series_that_the_model_never_saw_is_scaled_by_its_own_rows(run):
    unseen = run.model.predict(feeder("other", 30.0, seed=1))
    np.testing.assert_allclose(unseen["forecast"], 3 * run.forecast["forecast"][6:12], rtol=1e-4)
    assert (unseen["hi_80"] - unseen["lo_80"]).between(3 * 30, 15 * 30).all()


def test_bounds_hold_for_every_forecast_and_interval(tmp_path):
    frame = hourly_load()
    run = tuned(tmp_path, frame.assign(load=frame["load"].clip(90, 110)), lower_bound=90, upper_bound=110)
    values = run.predictions.drop(columns=["unique_id", "cutoff", "ds"])
    assert (values.min(axis=None), values.max(axis=None)) == (90, 110)
    assert run.forecast["hi_80"].max() == 110
    assert run.model.predict(frame[:470])["lo_80"].min() == 90
