import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline_tests.series.reading_helpers import assert_holds, cleaned, counts, hourly, ramp

QUARTER_HOURS = ramp(pd.date_range("2024-01-01 00:15", periods=14, freq="15min"))


def test_an_hour_holds_the_rows_up_to_its_stamp_and_an_unfinished_one_is_dropped():
    series = cleaned(QUARTER_HOURS, resample="h")
    assert_holds(series, hourly(3, "2024-01-01 01:00").assign(load=[2, 6, 10]))
    assert (series.frequency, counts(series)) == ("h", {"partial_buckets": 1, "resampled": 14})


def test_a_sum_with_a_missing_part_is_missing_but_a_mean_is_not():
    frame = QUARTER_HOURS.drop(5)
    np.testing.assert_array_equal(cleaned(frame, resample="h", resample_by="sum").frame["y"], [8, np.nan, 40])
    assert cleaned(frame, resample="h").frame["y"].iloc[1] == pytest.approx((4.5 + 6.5 + 7.5) / 3)


@pytest.mark.parametrize("offsets_only", [False, True])
@pytest.mark.parametrize(("start", "hours"), [("2022-10-29", [24, 25, 24]), ("2022-03-26", [24, 23, 24])])
def test_a_day_is_a_local_calendar_day(start, hours, offsets_only):
    frame = hourly(80, start, "Europe/Berlin").assign(load=1.0)
    series = cleaned(frame.astype({"time": str}) if offsets_only else frame, resample="D", resample_by="sum")
    assert series.frame["y"].tolist() == hours
    assert series.frame["local"].tolist() == pd.date_range(f"{start} 23:00", periods=3).tolist()


@pytest.mark.parametrize(
    ("fine", "coarse", "sums"),
    [("D", "MS", [31, 29]), ("B", "ME", [23, 21, 21]), ("D", "W", [7] * 10), ("MS", "Y", [12] * 5)],
)
def test_calendar_buckets_count_their_steps(fine, coarse, sums):
    frame = ramp(pd.date_range("2024-01-01", periods=70, freq=fine)).assign(load=1.0)
    assert cleaned(frame, resample=coarse, resample_by="sum").frame["y"].tolist() == sums


@pytest.mark.parametrize("step", ["h", "6h", "D", "W"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "Asia/Kolkata"])
def test_later_rows_never_change_a_bucket(step, zone):
    random = np.random.default_rng(0)
    frame = ramp(pd.date_range("2022-10-01", periods=4000, freq="15min", tz=zone)).drop(range(900, 910))
    whole = cleaned(frame, resample=step, cumulative=False).frame
    for row in random.integers(1, len(whole), 3):
        known = cleaned(frame[frame["time"] <= whole["ds"].iloc[row]], resample=step, cumulative=False).frame
        pd.testing.assert_frame_equal(known, whole[: row + 1])


def test_a_day_of_opening_hours_is_complete_without_its_night():
    times = pd.date_range("2024-01-01", "2024-02-02 12:00", freq="h")
    frame = ramp(times[(times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 17)]).assign(load=1.0)
    series = cleaned(frame.drop(10), resample="D", resample_by="sum")
    np.testing.assert_array_equal(series.frame["y"], [8, np.nan] + [8] * 22)  # the last day is unfinished


def test_future_covariates_outlast_the_unfinished_bucket_of_the_target():
    frame = QUARTER_HOURS.assign(temp=QUARTER_HOURS["load"], load=[1.0] * 6 + [np.nan] * 8)
    result = cleaned(frame, resample="h", future_covariates=("temp",)).frame
    np.testing.assert_array_equal(result[["y", "future:temp"]].T, [[1, np.nan, np.nan], [2, 6, 10]])


@pytest.mark.parametrize("step", ["5min", "hourly", "0h"])
def test_an_unusable_step_names_the_setting(step):
    with pytest.raises(UserError, match="`resample`"):
        cleaned(QUARTER_HOURS, resample=step)
