import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.weather_file import read_weather
from forecast_pipeline_tests.series.reading_helpers import cleaned, hourly, saved

FORECASTS = pd.DataFrame(
    {
        "issue_time": ["2024-03-12 06:00"] * 2 + ["2024-03-12 00:00"] * 2,
        "valid_time": ["2024-03-13 00:00", "2024-03-13 01:00"] * 2,
        "Temp": [3.5, 4.5, 1.5, 2.5],
    }
)
IN_UTC = FORECASTS.assign(issue_time=FORECASTS["issue_time"] + "Z", valid_time=FORECASTS["valid_time"] + "Z")


def weather(source, main=None, issue_column=None, **settings):
    settings = {"future_covariates": ("temp", "wind"), "weather_file": "weather.csv", **settings}
    series = cleaned(hourly() if main is None else main, **settings)
    frame = read_weather(source, series, ReadSettings(**settings), issue_column)
    assert frame["ds"].dtype == frame["issued_at"].dtype == series.frame["ds"].dtype
    return frame


def test_forecasts_are_read_like_any_file_and_sorted_by_issue(tmp_path):
    frame = weather(saved(tmp_path, "Model run\n" + FORECASTS.to_csv(index=False, sep=";", decimal=",")))
    assert frame.columns.tolist() == ["issued_at", "ds", "future:temp"]
    assert frame["future:temp"].tolist() == [1.5, 2.5, 3.5, 4.5]
    assert (frame["issued_at"].dt.hour.tolist(), frame["ds"].dt.hour.tolist()) == ([0, 0, 6, 6], [0, 1, 0, 1])


def test_times_take_the_zone_of_the_series():
    assert weather(IN_UTC, timezone="Europe/Berlin")["ds"].iloc[0] == pd.Timestamp("2024-03-13 00:00Z")
    assert weather(FORECASTS, timezone="Europe/Berlin")["ds"].iloc[0] == pd.Timestamp("2024-03-12 23:00Z")


def test_offsets_on_one_side_only_need_a_zone():
    with pytest.raises(UserError, match="`timezone`"):
        weather(IN_UTC)
    with pytest.raises(UserError, match="`timezone`"):
        weather(FORECASTS, hourly(tz="Europe/Berlin").astype({"time": str}))


def test_an_issue_in_a_repeated_hour_is_not_known_early():
    forecasts = pd.DataFrame({"issued": "2022-10-30 02:00", "time": ["2022-10-30 12:00"], "temp": 1.0})
    assert weather(forecasts, timezone="Europe/Berlin")["issued_at"].iloc[0] == pd.Timestamp(
        "2022-10-30 01:00Z"
    )


def test_the_series_column_is_kept_if_the_file_has_it():
    panel = pd.concat([hourly().assign(site="a"), hourly().assign(site="b", load=2.0)])
    assert "unique_id" not in weather(FORECASTS, panel)
    both = pd.concat([FORECASTS.assign(site="a"), FORECASTS.assign(site="b", Temp=9.0)])
    assert weather(both, panel).groupby("unique_id")["future:temp"].mean().to_dict() == {"a": 3, "b": 9}


def test_an_issue_column_with_an_unknown_name_must_be_given():
    renamed = FORECASTS.rename(columns={"issue_time": "made"})
    with pytest.raises(UserError, match="`issue_column`"):
        weather(renamed)
    pd.testing.assert_frame_equal(weather(renamed, issue_column="made"), weather(FORECASTS))


@pytest.mark.parametrize(
    ("forecasts", "message"),
    [
        (FORECASTS.drop(columns="Temp"), "none of the `future_covariates`"),
        (FORECASTS.drop(columns="valid_time"), "the time that each forecast is for"),
        (FORECASTS.assign(Temp=[1, 2, -9999, 3]), r"row 3.*`missing_values"),
        (pd.concat([FORECASTS, FORECASTS.assign(Temp=0.0)]), "row 5 repeats"),
    ],
)
def test_unusable_forecasts_are_refused(forecasts, message):
    with pytest.raises(UserError, match=message):
        weather(forecasts)
