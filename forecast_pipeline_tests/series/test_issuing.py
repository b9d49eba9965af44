import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.issuing import IssueSettings
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.loading import load_rows
from forecast_pipeline.series.settings import ReadSettings

BERLIN = "Europe/Berlin"


def load_until(last, zone=None):
    times = pd.date_range(end=last, periods=1500, freq="30min", tz=zone)
    return pd.DataFrame({"time": times, "load": np.random.default_rng(0).normal(100, 3, 1500)})


def windows_at(frame, as_of=None, weather=None, **settings):
    shape = LayoutSettings(**{"issue_time": "10:00", "lookback": 96, **settings})
    reading = ReadSettings() if weather is None else ReadSettings(future_covariates=("t",), weather_file="w")
    series, issued = load_rows(frame, reading, None, weather, as_of, shape.delay)
    return build_windows(series, plan_layout(series, [series.trusted], shape), issued, as_of)


def delivery(windows):
    times = windows.stamps(windows.leads(windows.end)[windows.delivered(windows.end)])
    (day,) = set(times.strftime("%Y-%m-%d"))
    return day, len(times)


@pytest.mark.parametrize("zone", [None, BERLIN])
@pytest.mark.parametrize(
    ("last", "as_of", "delay", "day"),
    [
        ("2024-03-11 23:30", "2024-03-12 10:00", "0h", "2024-03-13"),
        ("2024-03-11 23:30", None, "10h", "2024-03-13"),
        ("2024-03-11 23:30", None, "0h", "2024-03-12"),
        ("2024-03-09 12:00", "2024-03-12 10:00", "0h", "2024-03-13"),
        ("2024-03-11 23:30", "2026-01-01 10:00", "0h", "2024-03-12"),
        ("2024-03-11 23:30", "now", "0h", "2024-03-12"),
    ],
)
def test_the_delivery_day_follows_the_moment_of_issue_unless_the_file_is_history(
    zone, last, as_of, delay, day
):
    windows = windows_at(load_until(last, zone), as_of, data_delay=delay)
    assert delivery(windows) == (day, 48)
    assert windows.stamps(windows.last)[0] == pd.Timestamp(last, tz=zone)


def test_rows_that_ended_last_night_are_forecast_for_tomorrow_by_now():
    today = pd.Timestamp.now("UTC").normalize()
    windows = windows_at(load_until(today.tz_localize(None) - pd.Timedelta("30min"), "UTC"), "now")
    assert delivery(windows) == (str((today + pd.Timedelta("1D")).date()), 48)


def test_a_moment_within_the_file_sees_only_the_readings_that_had_arrived():
    windows = windows_at(load_until("2024-03-20", BERLIN), "2024-03-12T09:00Z", data_delay="12h")
    assert windows.stamps(windows.last)[0] == pd.Timestamp("2024-03-11 22:00", tz=BERLIN)
    assert delivery(windows) == ("2024-03-13", 48)


def test_the_next_day_is_the_next_open_one():
    frame = load_until("2024-03-15 10:00")  # a Friday
    frame = frame[(frame["time"].dt.day_of_week < 5) & frame["time"].dt.hour.between(9, 16)]
    assert delivery(windows_at(frame)) == ("2024-03-18", 16)


@pytest.mark.parametrize(
    ("last", "as_of", "settings", "issue"),
    [
        ("2024-03-31 09:30", None, {}, 10),
        ("2024-03-31 09:30", "2024-03-31 09:45", {}, 9),
        ("2024-03-31 09:30", "2024-03-31 12:00", {}, 12),
        ("2024-03-30 23:30", None, {"data_delay": "10h"}, 10),  # across a clock change
        ("2024-03-31 09:30", None, {"issue_time": None}, 9),
        ("2024-03-31 09:30", None, {"issue_time": None, "data_delay": "2h"}, 11),
    ],
)
def test_the_weather_is_the_newest_issued_by_that_moment(last, as_of, settings, issue):
    valid = pd.date_range("2024-03-30", "2024-04-03", freq="h", tz=BERLIN)
    issues = pd.date_range("2024-03-31 06:00", periods=9, freq="h", tz=BERLIN)
    weather = pd.concat(pd.DataFrame({"issued_at": at, "time": valid, "t": at.hour}) for at in issues)
    windows = windows_at(load_until(last, BERLIN), as_of, weather, **settings)
    assert set(windows.issued[windows.end[0], :, 0]) == {issue}


@pytest.mark.parametrize("delay", ["12", "-1h", "late", "3 weeks ago"])
def test_a_delay_that_is_no_duration_names_the_setting(delay):
    with pytest.raises(UserError, match="`data_delay`"):
        windows_at(load_until("2024-03-12"), data_delay=delay)
    assert IssueSettings(data_delay="2d").delay == IssueSettings(data_delay="48H").delay == 48 * 3600e6


@pytest.mark.parametrize("as_of", ["soon", "", "1999-01-01"])
def test_an_unusable_moment_is_named(as_of):
    with pytest.raises(UserError, match="`as_of`"):
        windows_at(load_until("2024-03-12"), as_of)
