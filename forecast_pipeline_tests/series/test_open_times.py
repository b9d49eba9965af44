import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline_tests.series.reading_helpers import cleaned, counts, windows_of


def sales(times):
    return pd.DataFrame({"time": times, "sales": np.random.default_rng(0).normal(50, 3, len(times))})


def between(times, first, last):
    return (times.hour >= first) & (times.hour < last)


def office(times):
    return (times.day_of_week < 5) & between(times, 9, 17)


def shop(times):
    return office(times) | ((times.day_of_week == 5) & between(times, 9, 13))


PATTERNS = [
    ("h", office, ("Mon-Fri 09:00-17:00",), (8, 40)),
    ("15min", office, ("Mon-Fri 09:00-17:00",), (32, 160)),
    ("h", shop, ("Mon-Fri 09:00-17:00", "Sat 09:00-13:00"), (44, 0)),
    ("h", lambda t: t.day_of_week < 5, ("Mon-Fri",), (24, 120)),
    ("h", lambda t: ~between(t, 4, 20), ("Mon-Sun 00:00-04:00", "Mon-Sun 20:00-24:00"), (8, 56)),
    ("D", lambda t: t.day_of_week < 6, ("Mon-Sat",), (6, 0)),
    ("D", lambda t: ~t.day_of_week.isin([4, 5]), ("Mon-Thu", "Sun"), (5, 0)),
    ("D", lambda t: t.day_of_week.isin([0, 2, 4]), ("Mon", "Wed", "Fri"), (3, 0)),
    ("D", lambda t: t.day_of_week >= 5, ("Sat-Sun",), (2, 0)),
    ("D", lambda t: t.day_of_week.isin([1, 2, 3, 4]), ("Tue-Fri",), (4, 0)),
]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(("step", "is_open", "written", "seasons"), PATTERNS)
def test_the_grid_and_the_horizon_hold_open_steps_only(step, is_open, written, seasons, zone):
    times = pd.date_range("2024-01-03", "2024-04-20", freq=step, tz=zone)
    times = times[is_open(times)]
    series, windows = cleaned(sales(times[:-12])), windows_of(sales(times[:-12]), horizon=12)
    assert (series.frequency, series.open_times, series.seasons, series.repairs) == (
        step,
        written,
        seasons,
        (),
    )
    assert list(windows.stamps(windows.leads(windows.end)[0])) == list(times[-12:])


def test_holidays_and_outages_stay_gaps_and_one_night_of_stocktaking_opens_nothing():
    times = pd.date_range("2024-01-01", "2024-04-01", freq="h")
    absent = times.normalize().isin(pd.to_datetime(["2024-02-05", "2024-02-06", "2024-03-29"]))
    series = cleaned(sales(times[(office(times) & ~absent) | (times == "2024-01-20 22:00")]))
    assert series.open_times == ("Mon-Fri 09:00-17:00",)
    assert counts(series) == {"closed_rows": 1, "gaps": 16}  # the last holiday comes after the last row


@pytest.mark.parametrize("seed", range(20))
def test_rows_missing_at_random_close_nothing(seed):
    random = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=random.integers(30, 1500), freq=random.choice(["h", "D"]))
    assert cleaned(sales(times[random.random(len(times)) > random.uniform(0, 0.4)])).open_times == ()


def test_daylight_that_shifts_with_the_season_keeps_its_longest_day_and_reads_dark_hours_as_low():
    times = pd.date_range("2023-01-01", "2023-12-20", freq="h")
    half_day = 6 - 2.4 * np.cos(2 * np.pi * (times.day_of_year + 10) / 365)
    power = np.asarray(1000 * (1 - ((times.hour - 12) / half_day) ** 2))
    frame = pd.DataFrame({"time": times, "power": power})[power > 0]
    series, windows = cleaned(frame), windows_of(frame)
    assert (series.open_times, series.seasons) == (("Mon-Sun 04:00-21:00",), (17, 119))
    assert series.frame["y"].count() == len(frame)
    dawn = np.flatnonzero(windows.stamps(np.arange(len(windows.times))) == "2023-12-15 05:00")
    assert np.isnan(windows.actual[dawn]).all()
    assert windows.trusted[dawn].tolist() == [frame["power"].min()]


def test_given_open_times_serve_a_few_rows_and_none_switch_the_search_off():
    times = pd.date_range("2024-01-01", "2024-03-01 23:00", freq="h")
    frame = sales(times[office(times)])
    few = cleaned(frame.tail(10), "h", open_times=("mon-fri 9:00-17:00",))
    assert (len(few.frame), few.seasons) == (10, (8, 40))
    assert counts(cleaned(frame, open_times=()))["gaps"] > len(frame)


@pytest.mark.parametrize(
    ("step", "entry"), [("h", "weekdays"), ("h", ""), ("h", "25:00-26:00"), ("W", "Mon")]
)
def test_unusable_open_times_name_the_setting(step, entry):
    with pytest.raises(UserError, match="`open_times`"):
        cleaned(sales(pd.date_range("2024-01-01", periods=30, freq=step)), open_times=(entry,))
