import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline_tests.series.reading_helpers import cleaned, counts, hourly, saved


def column(folder, cells, separator=";"):
    lines = [f"2024-01-{day:02}{separator}{cell}" for day, cell in enumerate(cells, 1)]
    return saved(folder, "\n".join([f"date{separator}load", *lines]))


def two_meters(first="north", second="south"):
    return pd.concat([hourly().assign(meter=first), hourly().assign(meter=second, load=-3.25)])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.103,00", "5,25", "-1.000"], [12103, 5.25, -1000]),
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1\u00a0234,5", "2 000", "3,5"], [1234.5, 2000, 3.5]),
        (["1'234.5", "−2", "1E3"], [1234.5, -2, 1000]),
        (["$5.50", "($2.25)", "3-"], [5.5, -2.25, -3]),
        (["1", "#DIV/0!", "n/a", "inf", "+２"], [1, np.nan, np.nan, np.nan, 2]),
        (["987", "1.230", "999", "1.004", "950"], [987, 1230, 999, 1004, 950]),
        (["0.125", "1.250", "2.375"], [0.125, 1.25, 2.375]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, values):
    np.testing.assert_array_equal(cleaned(column(tmp_path, cells)).frame["y"], values)


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_a_mark_that_may_group_thousands_needs_the_setting(tmp_path, mark, other):
    path = column(tmp_path, [f"1{mark}234", f"2{mark}345", f"3{mark}456"])
    with pytest.raises(UserError, match=r"row 2.*`decimal`"):
        cleaned(path)
    assert cleaned(path, decimal=mark).frame["y"].iloc[0] == 1.234
    assert cleaned(path, decimal=other).frame["y"].iloc[0] == 1234


def test_three_decimals_in_a_comma_separated_file_are_decimals(tmp_path):
    assert cleaned(column(tmp_path, ["1.234", "2.345"], ",")).frame["y"].tolist() == [1.234, 2.345]


def test_a_word_among_numbers_is_named_until_it_is_declared_missing(tmp_path):
    path = column(tmp_path, ["1", "2", "Bad", "4"])
    with pytest.raises(UserError, match=r"row 4: 'Bad'.*`missing_values`"):
        cleaned(path)
    series = cleaned(path, missing_values=("Bad",))
    np.testing.assert_array_equal(series.frame["y"], [1, 2, np.nan, 4])
    assert counts(series)["missing_values"] == 1


def test_a_misspelt_target_lists_the_columns():
    with pytest.raises(UserError, match=r"Did you mean 'load'.*'time', 'load'"):
        cleaned(hourly(), target="laod")


def test_names_match_whatever_their_case_and_blanks():
    series = cleaned(hourly().assign(Temp=2.0), target=" LOAD", time="Time ", past_covariates=("temp",))
    assert series.target == "load"
    assert series.frame["past:temp"].eq(2).all()


def test_a_name_that_fits_two_columns_is_refused():
    with pytest.raises(UserError, match="exact name"):
        cleaned(hourly().assign(Load=1.0), target="LOAD")


def test_several_numeric_columns_need_a_target():
    with pytest.raises(UserError, match=r"'load', 'temp'.*`target`"):
        cleaned(hourly().assign(temp=2.0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"categorical_covariates": ("sky",)}, "'sky' is in `categorical_covariates`, but in none of"),
        ({"future_covariates": ("LOAD",)}, "target 'load' cannot be"),
        ({"past_covariates": ("temp",), "future_covariates": ("temp",)}, "named twice"),
        ({"future_covariates": ("wind",)}, "no column 'wind'"),
    ],
)
def test_unusable_covariates_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        cleaned(hourly().assign(sky="clear", temp=2.0), target="load", **settings)


def test_flags_are_covariates_of_zero_and_one(tmp_path):
    path = saved(tmp_path, hourly(4).assign(holiday=[True, False, False, True]).to_csv(index=False))
    assert cleaned(path, future_covariates=("holiday",)).frame["future:holiday"].tolist() == [1, 0, 0, 1]


def test_a_covariate_may_live_in_the_weather_file_alone():
    frame = cleaned(hourly(), future_covariates=("wind",), weather_file="weather.csv").frame
    assert frame["future:wind"].isna().all()


@pytest.mark.parametrize(("first", "second"), [("north", "south"), (7, 12), ("007", "07"), ("#1", "#2")])
def test_long_format_is_found_without_series_id(tmp_path, first, second):
    frame = cleaned(saved(tmp_path, two_meters(first, second).iloc[:, ::-1].to_csv(index=False))).frame
    assert frame.groupby("unique_id")["y"].last().to_dict() == {str(first): 47.5, str(second): -3.25}


def test_a_short_second_series_is_not_merged_into_the_first():
    with pytest.raises(UserError, match=r"'meter'.*`series_id`"):
        cleaned(two_meters().iloc[:54])


def test_long_format_without_its_column_names_the_setting():
    frame = two_meters().drop(columns="meter")
    with pytest.raises(UserError, match="`series_id`"):
        cleaned(frame)
    assert cleaned(frame, merge_duplicates=True).frame["y"].iloc[0] == (0.5 - 3.25) / 2


def test_a_summer_time_flag_is_not_a_series():
    frame = hourly(72, "2022-10-29", "Europe/Berlin")
    frame = frame.assign(zone=frame["time"].dt.strftime("%Z"), time=frame["time"].dt.tz_localize(None))
    assert cleaned(frame).frame["unique_id"].unique().tolist() == ["load"]


def test_hostile_looking_names_stay_text(tmp_path):
    frame = two_meters("=1+1", "b").rename(columns={"load": "<script>", "meter": "a'; drop"})
    series = cleaned(saved(tmp_path, frame.to_csv(index=False), "it's [a] *.csv"), series_id="a'; drop")
    assert series.target == "<script>"
    assert series.frame["unique_id"].cat.categories.tolist() == ["=1+1", "b"]
