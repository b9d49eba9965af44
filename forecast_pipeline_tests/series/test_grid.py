import pandas as pd
import pytest

from forecast_pipeline.series.grid import times_after


def test_rows_without_time_count_on():
    times = times_after(9, 3, None, None)
    assert (times.tolist(), times.dtype) == ([10, 11, 12], "int64")


@pytest.mark.parametrize(("day", "hours"), [("2022-10-30", [1, 2, 2, 3]), ("2022-03-27", [1, 3, 4, 5])])
def test_hours_across_a_clock_change_are_distinct(day, hours):
    times = times_after(pd.Timestamp(day, tz="Europe/Berlin"), 4, "h", "Europe/Berlin")
    assert times.is_unique
    assert (times.hour.tolist(), str(times.dtype)) == (hours, "datetime64[us, Europe/Berlin]")


def test_days_stay_at_local_midnight():
    times = times_after(pd.Timestamp("2022-11-05 04:00", tz="UTC"), 2, "D", "America/New_York")
    assert times.tz_convert("UTC").strftime("%d %H").tolist() == ["06 04", "07 05"]


def test_a_midnight_that_the_clocks_skip_still_gives_its_day():
    times = times_after(pd.Timestamp("2018-11-03", tz="America/Sao_Paulo"), 2, "D", "America/Sao_Paulo")
    assert times.strftime("%d %H").tolist() == ["04 01", "05 00"]


@pytest.mark.parametrize(
    ("last", "frequency", "following"),
    [
        ("2024-03-07", "B", ["2024-03-08", "2024-03-11"]),
        ("2024-01-31", "ME", ["2024-02-29", "2024-03-31"]),
        ("2024-12-01", "MS", ["2025-01-01", "2025-02-01"]),
        ("2024-03-03", "2W-SUN", ["2024-03-17", "2024-03-31"]),
        ("2024-03-03 23:50", "10min", ["2024-03-04 00:00", "2024-03-04 00:10"]),
    ],
)
def test_times_without_a_zone_continue_without_one(last, frequency, following):
    times = times_after(pd.Timestamp(last), 2, frequency, None)
    assert (times.tolist(), str(times.dtype)) == (list(map(pd.Timestamp, following)), "datetime64[us]")
