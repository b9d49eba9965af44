import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.grid import times_after
from forecast_pipeline_tests.series.reading_helpers import assert_holds, cleaned, counts, hourly, ramp

STEPS = [
    "s",
    "10min",
    "h",
    "6h",
    "D",
    "B",
    "W-SUN",
    "2W-WED",
    "4W-MON",
    "MS",
    "ME",
    "QS-JAN",
    "QE-DEC",
    "YE-DEC",
]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(("seed", "frequency"), list(enumerate(STEPS)))
def test_shuffled_repeated_and_absent_rows_return_to_their_grid(seed, frequency, zone):
    random = np.random.default_rng(seed)
    start = pd.Timestamp("1990-01-01") + pd.Timedelta(days=random.integers(365))
    full = ramp(pd.date_range(start, periods=41, freq=frequency, tz=zone))
    full, following = full[:40], full["time"].iloc[40]
    absent = random.choice(np.arange(1, 39), 5, replace=False)
    kept = full.drop(absent)
    series = cleaned(pd.concat([kept, kept[:3]]).sample(frac=1, random_state=seed))

    assert series.frequency == frequency
    assert_holds(series, full.assign(load=kept["load"]))
    assert series.frame["local"].tolist() == full["time"].dt.tz_localize(None).tolist()
    assert (counts(series)["gaps"], counts(series)["repeated_rows"]) == (5, 3)
    assert times_after(series.frame["ds"].iloc[-1], 1, series.frequency, series.timezone)[0] == following


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London", "Europe/Berlin"])
@pytest.mark.parametrize("known", [True, False])
def test_local_midnights_stamped_in_utc_are_daily(zone, known):
    frame = ramp(pd.date_range("2022-10-20", periods=30, tz=zone).tz_convert("UTC"))
    series = cleaned(frame, timezone=zone if known else None)
    assert (series.frequency, series.repairs) == ("D", ())
    assert_holds(series, frame)


def test_month_starts_with_offsets_keep_their_dates():
    frame = ramp(pd.date_range("2020-01-01", periods=12, freq="MS", tz="Europe/Berlin")).astype({"time": str})
    series = cleaned(frame)
    following = times_after(series.frame["ds"].iloc[-1], 2, series.frequency, series.timezone)
    assert following.strftime("%Y-%m-%d").tolist() == ["2021-01-01", "2021-02-01"]


def test_six_hourly_readings_may_follow_the_wall_clock():
    frame = ramp(pd.date_range("2022-10-28", periods=20, freq="6h"))
    series = cleaned(frame.drop(12), timezone="Europe/Berlin")
    assert series.frequency == "6h"
    assert series.frame["ds"].dt.tz_localize(None).tolist() == frame["time"].tolist()


def test_last_business_days_are_month_ends():
    series = cleaned(ramp(pd.date_range("2020-01-01", periods=24, freq="BME")))
    assert_holds(series, ramp(pd.date_range("2020-01-01", periods=24, freq="ME")))


@pytest.mark.parametrize("wander", [2, 40])
def test_wandering_stamps_move_to_the_nearest_step(wander):
    frame = ramp(pd.date_range("2024-01-01", periods=200, freq="10min"))
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-wander, wander + 1, 200), "s")
    series = cleaned(frame.assign(time=frame["time"] + jitter))
    assert_holds(series, frame)
    assert counts(series) == {"off_grid": np.count_nonzero(jitter)}


def test_an_extra_reading_between_steps_is_dropped():
    series = cleaned(pd.concat([hourly(), ramp([pd.Timestamp("2024-03-12 10:47")])]))
    assert_holds(series, hourly())
    assert counts(series)["extra_rows"] == 1


def test_a_change_of_step_names_resample():
    frame = pd.concat([hourly(), ramp(pd.date_range("2024-03-14", periods=20, freq="15min"))])
    with pytest.raises(UserError, match="`resample`"):
        cleaned(frame)
    assert cleaned(frame, resample="h").frame["y"].iloc[-1] == (13.5 + 16.5) / 2


def test_every_one_of_150_series_is_checked_and_the_offenders_are_named():
    panel = pd.concat(hourly(10).assign(meter=f"m{number:03}") for number in range(150))
    extra = pd.concat(hourly(1).assign(meter=f"m{number:03}", load=1.5) for number in range(100, 150))
    series = cleaned(pd.concat([panel, extra]))
    (repair,) = (repair for repair in series.repairs if repair.kind == "duplicate_times")
    assert repair.count == 50
    assert [number for number in range(150) if f"'m{number:03}'" in repair.detail] == list(range(100, 150))
    assert series.frame.groupby("unique_id")["y"].first().tolist() == [0.5] * 100 + [1.0] * 50


def test_short_series_stay_and_empty_ones_are_named():
    parts = {"long": hourly(), "short": hourly(1, "2024-03-13 00:30"), "void": hourly().assign(load=np.nan)}
    series = cleaned(pd.concat(part.assign(unique_id=name) for name, part in parts.items()))
    assert series.frame["unique_id"].value_counts().to_dict() == {"long": 48, "short": 1}
    assert "'void'" in next(repair.detail for repair in series.repairs if repair.kind == "empty_series")


def test_a_series_with_another_step_is_named():
    daily = ramp(pd.date_range("2024-01-01", periods=20)).assign(unique_id="slow")
    with pytest.raises(UserError, match=r"'slow'.*`resample`"):
        cleaned(pd.concat([hourly().assign(unique_id="fast"), daily]))


def test_last_rows_stay_only_while_they_carry_a_future_covariate():
    frame = hourly(6).assign(load=[np.nan, 1, 2, np.nan, np.nan, np.nan], temp=[1, 2, 3, 4, 5, np.nan])
    assert cleaned(frame, future_covariates=("temp",)).frame["future:temp"].tolist() == [2, 3, 4, 5]
    assert cleaned(frame, past_covariates=("temp",)).frame["past:temp"].tolist() == [2, 3]


def test_a_long_outage_before_the_last_rows_stays_missing():
    frame = hourly(1000).drop(range(300, 998))
    assert cleaned(frame).frame["y"].isna().sum() == 698


@pytest.mark.parametrize("code", [-9999, -200, -999.9, -77, 9999])
def test_a_run_of_missing_codes_is_refused_until_it_is_declared(code):
    frame = hourly()
    frame.loc[10:14, "load"] = code
    with pytest.raises(UserError, match=rf"row 11.*`missing_values=\[{code}\]`"):
        cleaned(frame)
    assert cleaned(frame, missing_values=(code,)).frame["y"].isna().sum() == 5
    assert cleaned(frame, real_values=(code,)).frame["y"].iloc[10] == code


def test_missing_codes_in_a_covariate_are_refused_too():
    with pytest.raises(UserError, match="'temp' holds -9999"):
        cleaned(hourly(4).assign(temp=[-3, 2, -9999, 1]), past_covariates=("temp",))


@pytest.mark.parametrize(
    "values",
    [[5] * 48, [0] * 48, [-1, 0, 1, 2] * 12, np.arange(-200, 280, 10), [0] * 40 + [*range(992, 1000)]],
)
def test_constant_zero_and_negative_readings_are_not_codes(values):
    assert cleaned(hourly().assign(load=values)).frame["y"].tolist() == list(values)


@pytest.mark.parametrize("year", [1924, 2124, 2026])
@pytest.mark.parametrize("frequency", ["s", "D"])
def test_a_mistyped_year_is_refused_by_its_row(year, frequency):
    frame = ramp(pd.date_range("2024-01-01", periods=48, freq=frequency))
    frame.loc[20, "time"] = frame.loc[20, "time"].replace(year=year)
    with pytest.raises(UserError, match=rf"row 21 \({year}"):
        cleaned(frame)


def test_a_giant_grid_is_refused_before_it_is_allocated():
    bursts = [ramp(pd.date_range(start, periods=10, freq="s")) for start in ("2000", "2100")]
    with pytest.raises(UserError, match=r"the limit is 10,000,000.*row 11"):
        cleaned(pd.concat(bursts))


def test_too_many_series_are_refused():
    with pytest.raises(UserError, match="the limit is 10,000"):
        cleaned(hourly(10_001).assign(unique_id=range(10_001)))


def test_a_known_frequency_places_rows_too_few_to_show_it():
    with pytest.raises(UserError, match="at least 2"):
        cleaned(hourly(1))
    assert cleaned(hourly(1), "h").frequency == "h"
    assert len(cleaned(hourly(5)[::2], "h").frame) == 5


@pytest.mark.parametrize("frequency", ["15min", "D"])
def test_rows_that_contradict_the_known_frequency_are_refused(frequency):
    with pytest.raises(UserError, match=repr(frequency)):
        cleaned(hourly(), frequency)
