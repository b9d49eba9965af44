"""Past and known-future covariates, holidays, and weather forecasts with issue times."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline_tests.stages.outputs import tuned

HOUR = pd.Timedelta(hours=1)


def heated(rows=606):
    """Load that only the temperature explains, with a deviation of 15."""
    random = np.random.default_rng(0)
    temperature = random.normal(10, 5, rows)
    load = 200 - 3 * temperature + random.normal(0, 0.3, rows)
    return pd.DataFrame(
        {"time": pd.date_range("2023-01-02", periods=rows, freq="h"), "load": load, "t": temperature}
    )


def up_to(frame, rows):
    """The file as it stood after `rows` measurements, with the covariates of the next 6 hours."""
    frame = frame[: rows + 6]
    return frame.assign(load=frame["load"].where(frame.index < rows))


def issues(frame, every=6, reach=12, error=1.0):
    random = np.random.default_rng(1)
    parts = []
    for row in range(0, len(frame) - 1, every):
        ahead = frame[row + 1 : row + 1 + reach]
        values = ahead["t"] + random.normal(0, error, len(ahead))
        parts.append(
            pd.DataFrame({"issued_at": frame["time"].iloc[row], "valid_time": ahead["time"], "t": values})
        )
    return pd.concat(parts, ignore_index=True)


def with_weather(root, frame, weather):
    root.mkdir(exist_ok=True)
    weather.to_csv(root / "weather.csv", index=False)
    return tuned(root, frame, target="load", future_covariates=["t"], weather_file=str(root / "weather.csv"))


@pytest.fixture(scope="module")
def known_ahead(tmp_path_factory):
    return tuned(tmp_path_factory.mktemp("ahead"), up_to(heated(), 600), future_covariates=["t"])


def test_the_last_rows_of_a_known_future_covariate_drive_the_forecast(known_ahead):
    forecast = known_ahead.forecast
    np.testing.assert_allclose(forecast["forecast"], 200 - 3 * heated()["t"][600:], atol=1.5)
    assert not forecast["fallback"].any()
    assert known_ahead.metrics["rmse"]["champion"] < 1


def test_scores_on_observed_values_are_labelled_as_perfect_weather(known_ahead):
    assert known_ahead.summary("windows")["perfect_weather"]


@pytest.mark.parametrize("given", [0, 4])
def test_missing_future_values_give_a_labelled_fallback(known_ahead, given):
    forecast = known_ahead.model.predict(up_to(heated(), 600)[: 600 + given])
    assert forecast["fallback"].all()
    assert "known-future" in forecast.attrs["fallback_reasons"]["load"]
    assert (forecast["hi_80"] - forecast["lo_80"]).min() > 30  # the baseline's own errors, not the model's


def test_a_covariate_without_history_gives_a_labelled_fallback(known_ahead):
    frame = up_to(heated(), 600)
    forecast = known_ahead.model.predict(frame.assign(t=frame["t"].where(frame.index >= 600)))
    assert "no values before the cutoff" in forecast.attrs["fallback_reasons"]["load"]


def test_a_past_covariate_helps_but_is_never_read_beyond_the_cutoff(tmp_path):
    frame = heated()
    frame["load"] = frame["load"].shift(1).bfill()  # the next hour follows from this hour's temperature
    run = tuned(tmp_path, frame, past_covariates=["t"], horizon=2)
    errors = (run.predictions["champion"] - run.predictions["y"]).groupby(
        run.predictions["ds"] - run.predictions["cutoff"]
    )
    assert errors.std()[HOUR] < 3
    assert errors.std()[2 * HOUR] > 11
    assert not run.summary("windows")["perfect_weather"]


def test_a_column_that_is_not_named_is_not_used(tmp_path):
    assert tuned(tmp_path, heated(), target="load").metrics["rmse"]["champion"] > 11


def test_a_covariate_that_begins_after_the_training_rows_is_refused(tmp_path):
    frame = heated()
    with pytest.raises(UserError, match="'t' has no values in the training rows"):
        tuned(tmp_path, frame.assign(t=frame["t"].where(frame.index > 500)), past_covariates=["t"])


def test_a_public_holiday_in_the_horizon_is_forecast_as_one(tmp_path):
    import holidays

    days = pd.date_range("2016-01-01", "2023-10-01")
    closed = days.isin(pd.to_datetime(list(holidays.country_holidays("DE", years=range(2016, 2024)))))
    load = 100 - 40 * closed + np.random.default_rng(0).normal(0, 1, len(days))
    run = tuned(tmp_path, pd.DataFrame({"day": days, "load": load}), holidays="DE", horizon=3, lookback=14)
    np.testing.assert_allclose(run.forecast["forecast"], [100, 60, 100], atol=5)  # 3 October
    assert not run.summary("windows")["perfect_weather"]
    assert not run.forecast["fallback"].any()


def test_scores_with_a_weather_file_carry_the_error_of_the_weather_forecasts(tmp_path):
    run = with_weather(tmp_path, heated()[:600], issues(heated()))
    assert 2.4 < run.metrics["rmse"]["champion"] < 4.5  # 3 per degree, and 1 degree of error
    assert not run.summary("windows")["perfect_weather"]
    newest = issues(heated()).set_index(["issued_at", "valid_time"])["t"][pd.Timestamp("2023-01-26 18:00")]
    np.testing.assert_allclose(run.forecast["forecast"], 200 - 3 * newest[run.forecast["ds"]], atol=3.5)


@pytest.mark.parametrize("measured", [True, False])
def test_no_later_issue_or_observation_reaches_a_cutoff_even_where_forecasts_fall_short(tmp_path, measured):
    frame, weather, cutoff = heated()[:600], issues(heated(), reach=6), heated()["time"][549]
    other_frame = frame.assign(t=frame["t"].where(frame["time"] <= cutoff, 30.0))
    other_weather = weather.assign(t=weather["t"].where(weather["issued_at"] <= cutoff, 30.0))
    columns = ["time", "load", "t"] if measured else ["time", "load"]
    first, second = (
        with_weather(tmp_path / name, rows[columns], issued).predictions.set_index("cutoff")
        for name, rows, issued in (("a", frame, weather), ("b", other_frame, other_weather))
    )
    pd.testing.assert_frame_equal(first[:cutoff], second[:cutoff])
    assert not np.allclose(first["champion"], second["champion"])


def test_weather_forecasts_that_begin_within_the_test_rows_leave_the_label_on(tmp_path):
    weather = issues(heated())
    run = with_weather(tmp_path, heated()[:600], weather[weather["issued_at"] > heated()["time"][550]])
    assert run.summary("windows")["perfect_weather"]


def test_a_saved_model_takes_new_weather_and_says_when_it_has_none(tmp_path):
    frame, weather = heated()[:600], issues(heated())
    run = with_weather(tmp_path, frame, weather)
    (tmp_path / "weather.csv").unlink()
    with pytest.raises(UserError, match="needs forecasts of 't'"):
        run.model.predict(frame)
    np.testing.assert_allclose(
        run.model.predict(frame, weather=weather)["forecast"], run.forecast["forecast"]
    )
    stale = weather[weather["issued_at"] < frame["time"][580]]
    assert run.model.predict(frame, weather=stale)["fallback"].all()
    assert not run.model.predict(up_to(heated(), 600), weather=stale)["fallback"].any()


@pytest.mark.parametrize("shared", [True, False])
def test_a_panels_series_share_one_weather_file_or_have_their_own_rows_in_it(tmp_path, shared):
    frame, weather = heated(306), issues(heated(306), error=0)
    warmer = 0 if shared else 10
    sites = {"a": frame, "b": frame.assign(t=frame["t"] + warmer, load=frame["load"] + 50), "c": frame[24:]}
    rows = pd.concat(site[:-6].assign(site=name) for name, site in sites.items()).drop(columns="t")
    if not shared:
        weather = pd.concat(issues(site, error=0).assign(site=name) for name, site in sites.items())
    forecast = with_weather(tmp_path, rows, weather).forecast
    np.testing.assert_allclose(
        forecast["forecast"], np.concatenate([s["load"][-6:] for s in sites.values()]), atol=2
    )
