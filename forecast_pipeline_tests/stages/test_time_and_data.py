"""Awkward times and rows, followed through to the forecast."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.settings import resolve
from forecast_pipeline.stages.data import check_task
from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.stages.outputs import tuned

BERLIN = "Europe/Berlin"
VALUES = ["forecast", "lo_80", "hi_80"]


def on_the_local_clock(times):
    """Load that steps up at 08:00 local time, whatever the offset."""
    noise = np.random.default_rng(0).normal(0, 1, len(times))
    return pd.DataFrame({"time": times, "load": 100 + 30 * (times.hour >= 8) + noise})


def noisy(times):
    return pd.DataFrame({"time": times, "load": np.random.default_rng(0).normal(50, 3, len(times))})


@pytest.fixture(scope="module")
def autumn():
    return on_the_local_clock(pd.date_range("2022-10-14", "2022-11-03 05:00", freq="h", tz=BERLIN))


@pytest.fixture(scope="module")
def with_offsets(autumn, tmp_path_factory):
    return tuned(tmp_path_factory.mktemp("offsets"), autumn)


def test_rows_with_offsets_are_all_kept_on_a_utc_grid_with_a_local_calendar(autumn, with_offsets):
    windows = with_offsets.dataset.artifacts.current("windows").read("windows", Windows)
    rows = slice(windows.first[0], windows.end[0])
    assert np.array_equal(windows.actual[rows].round(6), autumn["load"].round(6))
    assert set(np.diff(windows.times[rows])) == {3_600_000_000}
    assert list(windows.local[rows] // 3_600_000_000 % 24) == list(autumn["time"].dt.hour)
    assert list(with_offsets.forecast["ds"]) == list(pd.date_range("2022-11-03 05:00Z", periods=6, freq="h"))


def test_rows_without_offsets_give_the_same_forecast_once_the_zone_is_set(autumn, with_offsets, tmp_path):
    run = tuned(tmp_path, autumn.assign(time=autumn["time"].dt.tz_localize(None)), timezone=BERLIN)
    assert list(run.forecast["ds"]) == list(with_offsets.forecast["ds"])
    np.testing.assert_allclose(run.forecast[VALUES], with_offsets.forecast[VALUES], rtol=1e-6)


def test_without_a_zone_the_repeated_hour_is_merged_and_the_forecast_has_no_zone(autumn, tmp_path):
    run = tuned(tmp_path, autumn.assign(time=autumn["time"].dt.tz_localize(None)))
    assert run.repairs["duplicate_times"]["count"] == 1
    assert list(run.forecast["ds"]) == list(pd.date_range("2022-11-03 06:00", periods=6, freq="h"))
    assert run.predictions["ds"].dt.tz is None


@pytest.mark.parametrize(
    ("last", "hours"), [("2022-10-29 23:00", [0, 1, 2, 2, 3, 4]), ("2023-03-25 23:00", [0, 1, 3, 4, 5, 6])]
)
def test_a_horizon_across_a_clock_change_has_exactly_its_steps(tmp_path, last, hours):
    times = pd.date_range(end=last, periods=300, freq="h", tz=BERLIN)
    forecast = tuned(tmp_path, on_the_local_clock(times.tz_localize(None)), timezone=BERLIN).forecast
    assert list(forecast["ds"].dt.hour) == hours
    assert forecast["ds"].nunique() == 6


def test_local_midnights_stamped_in_utc_are_daily(tmp_path):
    times = pd.date_range("2022-06-01", "2022-12-31", tz="America/New_York").tz_convert("UTC")
    run = tuned(tmp_path, noisy(times), lookback=14)
    assert run.summary("clean_series")["frequency"] == "D"
    assert list(run.forecast["ds"]) == list(pd.date_range("2023-01-01 05:00Z", periods=6))


@pytest.mark.parametrize(
    ("times", "frequency", "following"),
    [
        (
            pd.bdate_range("2022-01-03", "2022-12-30").drop(["2022-04-15", "2022-07-04", "2022-12-26"]),
            "B",
            ["2023-01-02", "2023-01-03"],
        ),
        (pd.date_range("2010-01-31", "2023-12-31", freq="ME"), "ME", ["2024-01-31", "2024-02-29"]),
        (pd.date_range("2019-01-02", "2023-12-27", freq="W-WED"), "W-WED", ["2024-01-03", "2024-01-10"]),
    ],
)
def test_business_days_month_ends_and_weeks_continue_their_calendar(tmp_path, times, frequency, following):
    run = tuned(tmp_path, noisy(times), horizon=2, lookback=12)
    assert run.summary("clean_series")["frequency"] == frequency
    assert list(run.forecast["ds"]) == list(pd.to_datetime(following))
    assert run.forecast["forecast"].between(35, 65).all()


def test_a_model_reads_a_few_ambiguous_dates_in_the_order_that_its_file_had(tmp_path):
    frame = hourly_load(start="2023-01-14")
    frame["time"] = frame["time"].dt.strftime("%d/%m/%Y %H:%M")
    run = tuned(tmp_path, frame)
    assert run.forecast["ds"][0] == pd.Timestamp("2023-02-03")
    assert run.model.predict(frame.tail(24))["ds"][0] == pd.Timestamp("2023-02-03")


def test_dates_that_are_regular_both_ways_ask_for_the_setting(tmp_path):
    times = [f"01/02/2023 {minute // 60:02}:{minute % 60:02}" for minute in range(0, 1440, 5)]
    with pytest.raises(UserError, match="day_first"):
        tuned(tmp_path, noisy(times))
    assert tuned(tmp_path, noisy(times), day_first=True).forecast["ds"][0] == pd.Timestamp("2023-02-02")


def test_duplicates_in_the_last_of_many_series_are_named_and_all_are_forecast(tmp_path):
    parts = [hourly_load(80, seed).assign(meter=f"m{seed:03}") for seed in range(150)]
    frame = pd.concat(parts + [part[10:11].assign(load=1.0) for part in parts[100:]])
    run = tuned(tmp_path, frame, series_id="meter", horizon=2, lookback=6)
    detail = run.repairs["duplicate_times"]["detail"]
    assert [seed for seed in range(150) if f"m{seed:03}" in detail] == list(range(100, 150))
    assert run.forecast["unique_id"].value_counts().to_dict() == {f"m{seed:03}": 2 for seed in range(150)}


def test_an_outage_before_the_last_rows_gives_a_labelled_fallback(tmp_path):
    frame = hourly_load(600).drop(range(560, 597))
    run = tuned(tmp_path, frame)
    assert run.forecast["fallback"].all()
    assert "not measured" in run.summary("forecast")["fallback_reasons"]["load"]
    np.testing.assert_allclose(run.forecast["forecast"], hourly_load(606)["load"][600:], atol=15)
    assert np.isfinite(run.forecast[VALUES]).all(axis=None)


@pytest.mark.parametrize("code", [-9999, -200])
def test_a_code_for_missing_is_refused_until_it_is_declared(tmp_path, code):
    frame = hourly_load()
    frame.loc[100:120, "load"] = code
    with pytest.raises(UserError, match=rf"(?s){code}.*missing_values"):
        tuned(tmp_path, frame)
    assert tuned(tmp_path, frame, missing_values=[code]).metrics["rmse"]["champion"] < 6


@pytest.mark.parametrize("level", [0.0, 7.5])
def test_a_constant_series_is_forecast_exactly(tmp_path, level):
    run = tuned(tmp_path, hourly_load(300).assign(load=level))
    np.testing.assert_allclose(run.forecast[VALUES], level, atol=1e-4)
    assert np.isfinite(run.metrics[["rmse", "mae", "smape", "mase", "r2"]]).all(axis=None)


def test_zeros_and_negatives_leave_mape_empty_and_the_rest_finite(tmp_path):
    frame = hourly_load()
    run = tuned(tmp_path, frame.assign(load=((frame["load"] - 100) / 4).round()))
    assert run.metrics["mape"].isna().all()
    assert np.isfinite(run.metrics[["rmse", "mae", "smape", "mase", "r2"]]).all(axis=None)
    assert np.isfinite(run.forecast[VALUES]).all(axis=None)


def test_a_time_a_century_off_is_refused_by_its_row(tmp_path):
    frame = hourly_load()
    frame.loc[200, "time"] += pd.DateOffset(years=100)
    with pytest.raises(UserError, match="row 202"):
        tuned(tmp_path, frame)


def test_the_number_of_rows_asked_for_is_enough(tmp_path):
    with pytest.raises(UserError, match=r"Too few rows.* at least \d+") as refusal:
        tuned(tmp_path, hourly_load(30))
    needed = int(str(refusal.value).split("at least ")[1].split()[0])
    assert len(tuned(tmp_path, hourly_load(needed)).forecast) == 6


def test_an_empty_file_and_a_misspelt_target_say_what_there_is(tmp_path):
    with pytest.raises(UserError, match=r"no rows|empty"):
        tuned(tmp_path, hourly_load(0))
    with pytest.raises(UserError, match=r"Did you mean 'load'.*'time', 'load'"):
        tuned(tmp_path, hourly_load(), target="laod")


def test_memory_is_a_small_multiple_of_the_data_whatever_the_lookback():
    rows, names = 200_000, [f"c{number}" for number in range(13)]
    frame = pd.DataFrame(np.random.default_rng(0).normal(500, 9, (rows, 13)), columns=names)
    frame["time"] = pd.date_range("2005", periods=rows, freq="10min")
    peaks = []
    for lookback in (24, 10_000):
        settings = resolve({"target": "c0", "past_covariates": names[1:], "lookback": lookback, "horizon": 6})
        tracemalloc.start()
        check_task(frame, settings)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert max(peaks) < 4 * frame.memory_usage().sum()
    assert peaks[1] < 1.1 * peaks[0]


def test_names_that_look_like_code_stay_text(tmp_path):
    frame = pd.concat(hourly_load(200, seed).assign(id=name) for seed, name in enumerate(["=1+1", "<b>"]))
    frame = frame.rename(columns={"load": "a'; drop", "id": "<script>"})
    run = tuned(tmp_path, frame, name="x'; drop table trials", target="a'; drop", series_id="<script>")
    assert set(pd.read_csv(run.dataset.output / "forecast.csv")["unique_id"]) == {"'=1+1", "<b>"}
    assert set(run.predictions["unique_id"]) == {"=1+1", "<b>"}


def test_a_monthly_series_of_144_rows_continues_its_trend_and_season(tmp_path):
    month = np.arange(156)
    truth = (110 + 2.4 * month) * (1 + 0.2 * np.sin(2 * np.pi * month / 12))
    noise = np.random.default_rng(0).normal(1, 0.02, 144)
    frame = pd.DataFrame({"month": pd.date_range("1949", periods=144, freq="MS"), "n": truth[:144] * noise})
    forecast = tuned(tmp_path, frame, horizon=12, lookback="auto").forecast
    assert list(forecast["ds"]) == list(pd.date_range("1961", periods=12, freq="MS"))
    assert np.mean(np.abs(forecast["forecast"] / truth[144:] - 1)) < 0.05


def test_a_series_without_times_is_forecast_by_row_number(tmp_path):
    wave = hourly_load(486)["load"]
    run = tuned(tmp_path, wave[:480].to_frame())
    assert list(run.forecast["ds"]) == list(range(480, 486))
    np.testing.assert_allclose(run.forecast["forecast"], wave[480:], atol=10)
    assert run.summary("windows")["season"] == 24
