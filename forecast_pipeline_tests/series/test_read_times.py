import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline_tests.series.reading_helpers import assert_holds, cleaned, counts, hourly, ramp, saved

HOURS = hourly(72)
MONTHS = ramp(pd.date_range("1949-01-01", periods=36, freq="MS"))
AUTUMN = hourly(72, "2022-10-29", "Europe/Berlin")


def written(folder, frame, **formats):
    """A file whose time is spelt in these columns."""
    times = {name: frame["time"].dt.strftime(spelling) for name, spelling in formats.items()}
    return saved(folder, pd.DataFrame({**times, "load": frame["load"]}).to_csv(index=False))


@pytest.mark.parametrize(
    "formats",
    [
        *(
            {"time": spelling}
            for spelling in (
                *(
                    "%Y/%m/%d %H:%M",
                    "%d.%m.%Y %H:%M",
                    "%d %m %Y %H:%M",
                    "%m/%d/%Y %I:%M:%S %p",
                    "%d/%m/%y %H:%M",
                ),
                *(
                    "%d-%b-%Y %H:%M:%S.000",
                    "%a, %B %d, %Y %I %p",
                    "%Y年%m月%d日 %H:%M",
                    "%Y%m%d%H",
                    "%Y%m%dT%H%M%S",
                ),
                *("%Y%m%d %H:%M", "%d.%m.%Y %H:%M - %d.%m.%Y %H:59", "%d%b%Y:%H:%M:%S", "%Y%m%d:%H%M"),
            )
        ),
        {"Date": "%d/%m/%Y", "Time": "%H.%M.%S"},
        {"Date": "%Y%m%d", "Time": "%H%M"},
        {"Day": "%Y-%m-%d", "Interval": "%H:00 - %H:59"},
        {"Date": "%Y-%m-%d", "Hour": "%H"},
        {"Date": "%Y-%m-%d", "Stamp": "%Y-%m-%d %H:%M"},
        {"exported": "2025-01-01", "when": "%Y-%m-%d %H:%M"},
        {"to": "%Y-%m-%d %H:59", "from": "%Y-%m-%d %H:%M"},
        {"YEAR": "%Y", "MO": "%m", "DY": "%d", "HR": "%H"},
        {"year": "%Y", "month": "%B", "day": "%d", "time": "%H:%M"},
        {"year": "%Y", "doy": "%j", "hour": "%H", "minute": "%M"},
        {"#YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
    ],
    ids=str,
)
def test_spellings_of_an_hour(tmp_path, formats):
    assert_holds(cleaned(written(tmp_path, HOURS, **formats)), HOURS)


@pytest.mark.parametrize(
    "spelling", ["%Y-%m", "%b-%y", "%B %Y", "%Y%m", "%YM%m", "%m/%Y", "%Y.%m", "%d/%m/%Y"]
)
def test_spellings_of_a_month(tmp_path, spelling):
    series = cleaned(written(tmp_path, MONTHS, month=spelling))
    assert series.frequency == "MS"
    assert_holds(series, MONTHS)


@pytest.mark.parametrize(
    ("name", "cells", "frequency", "start"),
    [
        ("period", ["2020Q4", "2021Q1", "2021Q2"], "QS-JAN", "2020-10-01"),
        ("week", ["2020-W52", "2020-W53", "2021-W01"], "W-MON", "2020-12-21"),
        ("Year", [1999, 2000, 2001], "YS-JAN", "1999-01-01"),
        ("timestamp", [1_700_000_000, 1_700_000_060, 1_700_000_120], "min", "2023-11-14 22:13:20Z"),
        ("date", [45292.0, 45292.25, 45292.5], "6h", "2024-01-01"),
    ],
)
def test_other_kinds_of_time(name, cells, frequency, start):
    series = cleaned(pd.DataFrame({name: cells, "load": [4.0, 2.0, 3.0]}))
    assert (series.frequency, series.frame["ds"].iloc[0]) == (frequency, pd.Timestamp(start))


@pytest.mark.parametrize("hours", [range(1, 25), [f"{hour}:00" for hour in range(1, 25)]])
def test_hour_24_is_the_next_midnight(hours):
    frame = pd.DataFrame({"date": "2024-03-12", "hour": hours, "load": np.arange(24) + 0.5})
    assert_holds(cleaned(frame), hourly(24, "2024-03-12 01:00"))


def test_a_step_counter_orders_the_rows_and_shows_gaps():
    series = cleaned(pd.DataFrame({"ds": [13, 10, 11, 14, 15], "y": [3.0, 0.0, 1.0, 4.0, 5.0]}))
    assert series.frequency is None
    np.testing.assert_array_equal(series.frame[["ds", "y"]].T, [range(6), [0, 1, np.nan, 3, 4, 5]])


@pytest.mark.parametrize(("spelling", "day_first"), [("%d/%m/%Y %H:%M", True), ("%m/%d/%Y %H:%M", False)])
def test_the_order_that_gives_a_regular_grid_wins(tmp_path, spelling, day_first):
    frame = hourly(72, "2024-02-01")
    path = written(tmp_path, frame, time=spelling)
    assert_holds(cleaned(path), frame)
    assert read(path, ReadSettings()).day_first is day_first


def test_dates_that_are_regular_both_ways_name_the_setting(tmp_path):
    path = written(tmp_path, MONTHS[:12], date="%d/%m/%Y")
    with pytest.raises(UserError, match="`day_first`"):
        cleaned(path)
    assert [cleaned(path, day_first=choice).frequency for choice in (True, False)] == ["MS", "D"]


def test_an_unknown_notation_is_refused_until_its_format_is_given(tmp_path):
    path = written(tmp_path, HOURS, time="day %j of %Y at %Hh")
    with pytest.raises(UserError, match=r"row 2.*`time_format`"):
        cleaned(path)
    assert_holds(cleaned(path, time_format="day %j of %Y at %Hh"), HOURS)


@pytest.mark.parametrize("typo", ["2024-03-32 05:00:00", "oops", "2024-03-12 5h"])
def test_a_damaged_time_is_named_by_its_line(tmp_path, typo):
    text = "Title\n\n" + HOURS.to_csv(index=False).replace("2024-03-12 05:00:00", typo)
    with pytest.raises(UserError, match=f"row 9: '{typo}'"):
        cleaned(saved(tmp_path, text))


def test_unrelated_time_columns_need_a_choice():
    frame = HOURS.assign(checked=HOURS["time"].to_numpy()[::-1])
    with pytest.raises(UserError, match=r"'time', 'checked'.*`time`"):
        cleaned(frame)


@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M %Z"])
def test_offsets_across_a_clock_change_give_a_utc_grid_and_local_times(tmp_path, spelling):
    series = cleaned(written(tmp_path, AUTUMN, time=spelling))
    assert_holds(series, AUTUMN)
    assert (series.timezone, str(series.frame["ds"].dtype), series.repairs) == (
        "UTC",
        "datetime64[us, UTC]",
        (),
    )
    assert series.frame["local"].dt.hour.iloc[25:29].tolist() == [1, 2, 2, 3]


@pytest.mark.parametrize("direction", [1, -1])
def test_wall_clock_times_with_a_zone_give_the_same(tmp_path, direction):
    series = cleaned(written(tmp_path, AUTUMN[::direction], time="%Y-%m-%d %H:%M"), timezone="Europe/Berlin")
    assert_holds(series, AUTUMN)
    assert series.frame["local"].dt.hour.iloc[25:29].tolist() == [1, 2, 2, 3]


def test_without_a_zone_the_repeated_hour_is_merged_and_listed(tmp_path):
    series = cleaned(written(tmp_path, AUTUMN, time="%Y-%m-%d %H:%M"))
    assert series.frame["ds"].dt.tz is None
    assert series.frame["y"].iloc[26] == (26.5 + 27.5) / 2
    assert counts(series) == {"duplicate_times": 1}


@pytest.mark.parametrize("zone", ["Europe/Berln", "", "../x"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(UserError, match="`timezone`"):
        cleaned(HOURS, timezone=zone)


def test_numbered_periods_of_a_day_are_times_not_series():
    frame = ramp(pd.date_range("2024-03-12", periods=144, freq="30min"))
    numbered = frame.assign(time=frame["time"].dt.date, settlement_period=np.arange(144) % 48 + 1)
    assert_holds(cleaned(numbered), frame)
    with pytest.raises(UserError, match="`time`"):
        cleaned(numbered.rename(columns={"settlement_period": "n"}), target="load")


def test_a_time_of_day_beside_daily_rows_is_not_their_time():
    frame = ramp(pd.date_range("2024-03-01", periods=4))
    assert_holds(cleaned(frame.assign(sunrise=["06:45", "06:43", "06:41", "06:38"])), frame)


def test_unix_times_are_found_without_a_header(tmp_path):
    text = "".join(f"{1_700_000_000 + 600 * row},{row}.5\n" for row in range(9))
    assert cleaned(saved(tmp_path, text)).frequency == "10min"


def test_dates_in_another_language_are_not_passed_over():
    frame = pd.DataFrame({"Stichtag": [f"{day}. März 2024" for day in range(1, 9)], "load": 1.0})
    with pytest.raises(UserError, match="März"):
        cleaned(frame)
    assert cleaned(frame, time=()).frequency is None


@pytest.mark.parametrize("first", [1990, 45_000])
def test_a_step_counter_is_not_taken_for_years_or_serial_days(first):
    assert cleaned(pd.DataFrame({"step": range(first, first + 9), "load": 1.0})).frequency is None
