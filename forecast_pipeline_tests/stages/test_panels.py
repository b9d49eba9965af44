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


def ragged(change=0.0, after="2023-01-19"):
    """They move together. One ends early, one starts late, and `long` changes after a time."""
    common = hourly_load(560).assign(
        load=lambda frame: frame["load"] + np.random.default_rng(9).normal(0, 3, 560)
    )
    long = common.assign(load=common["load"] + change * (common["time"] > after), feeder="long")
    return pd.concat([long, common[:440].assign(feeder="early"), common[390:].assign(feeder="late")])


@pytest.mark.parametrize("settings", [{}, {"folds": 2, "ensemble": False}], ids=["blend", "folds"])
def test_no_series_later_rows_reach_a_forecast(tmp_path, settings):
    after = pd.Timestamp("2023-01-23")
    one, other = (tuned(tmp_path / str(change), ragged(change, after), **settings) for change in (0, 80))
    one, other = (outputs.predictions.drop(columns="y") for outputs in (one, other))
    known = one["cutoff"] <= after
    assert known.sum() > 100 and not one[~known].equals(other[~known])
    pd.testing.assert_frame_equal(one[known], other[known])


def test_all_series_are_split_at_the_same_times(tmp_path):
    outputs = tuned(tmp_path, ragged())
    blocks = outputs.summary("scaled_splits")
    assert (
        blocks["train"]["end"]
        < blocks["validation"]["start"]
        <= blocks["validation"]["end"]
        < blocks["test"]["start"]
    )
    assert outputs.summary("final_model/gwo")["trained_until"] <= str(outputs.predictions["cutoff"].min())
    assert outputs.summary("windows")["untested"] == 1 and outputs.forecast["unique_id"].nunique() == 3


def eras():
    starts = {f"of {year}": f"{year}-01-02" for year in range(2010, 2018)}
    return pd.concat(
        hourly_load(240, seed, start).assign(
            feeder=name, load=lambda frame, size=3**seed: size * frame["load"]
        )
        for seed, (name, start) in enumerate(starts.items())
    )


def test_series_from_different_eras_get_a_useful_run(tmp_path):
    outputs = tuned(tmp_path, eras(), series_id="feeder")
    assert "of 2017" in set(outputs.predictions["unique_id"])
    assert outputs.metrics["scaled_rmse"]["champion"] < outputs.metrics["scaled_rmse"]["seasonal_naive"]
    assert outputs.forecast["unique_id"].nunique() == 8 and not outputs.forecast["fallback"].any()


def test_a_series_that_the_model_never_saw_is_scaled_by_its_rows_up_to_each_cutoff(run):
    rows = feeder("other", 30.0, seed=1)
    windows = run.model.prepare(rows.assign(load=rows["load"] * np.where(rows.index < 300, 1, 50)))
    backtest = run.model.blend(windows, windows.first + 300).point[0]
    np.testing.assert_allclose(backtest, run.model.predict(rows[:300])["forecast"], rtol=1e-6)


def test_the_scaler_does_not_change_the_unit_of_the_errors(run, tmp_path):
    minmax = tuned(tmp_path, panel(), scaler="minmax")
    assert minmax.metrics["scaled_rmse"]["naive"] == pytest.approx(
        run.metrics["scaled_rmse"]["naive"], rel=1e-5
    )
