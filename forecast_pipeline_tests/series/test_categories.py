"""Text covariates and static ones, from their cells to a model's columns."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.loading import load_rows
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline_tests.series.reading_helpers import cleaned, hourly

SKY = {"future_covariates": ("sky",)}


def built(series, training=100, weather=None):
    learnt = [own["y"].to_numpy()[:training] for _, own in series.frame.groupby("unique_id")]
    layout = plan_layout(series, learnt, LayoutSettings(horizon=4, lookback=8), weather)
    return build_windows(series, layout, weather)


def with_sky(cells):
    rows = hourly(len(cells)).assign(sky=cells)
    return rows.assign(load=rows["load"][:-4])


def coming(windows):
    """The categories that the real forecast reads."""
    categories = np.array(windows.layout.covariates[-1].categories)
    return categories[
        windows.inputs[windows.leads(windows.end)[0], -len(categories) :].argmax(axis=1)
    ].tolist()


def details(windows, kind):
    return [repair.detail for repair in windows.repairs if repair.kind == kind]


def test_only_training_rows_give_categories_and_a_new_one_is_the_commonest():
    cells = ["Sun", " sun", "SUN", "rain"] * 25 + ["hail"] * 200 + ["rain", "hail", "Fog", "sun"]
    windows = built(cleaned(with_sky(cells), **SKY))
    assert windows.layout.covariates[0].categories == ("sun", "rain")
    assert coming(windows) == ["rain", "sun", "sun", "sun"]
    (detail,) = details(windows, "not_learnt")
    assert "'sky' holds 'fog', 'hail'" in detail and "read as 'sun'" in detail


def test_empty_is_no_event_if_common_and_rare_events_are_one_category():
    cells = [""] * 46 + ["none"] * 46 + ["fair"] * 4 + ["a", "b", "c", "d", "fair", None, "a", "new"]
    assert coming(built(cleaned(with_sky(cells), **SKY))) == ["fair", "(empty)", "(other)", "(other)"]


def test_a_rare_empty_cell_and_an_absent_row_hold_the_category_before():
    rows = with_sky(["sun", "rain", "snow"] * 34 + ["snow", "", "sun", "sun"])
    windows = built(cleaned(rows.drop(50), **SKY))
    assert coming(windows) == ["snow", "snow", "sun", "sun"] and len(details(windows, "extended")) == 1
    assert windows.future_given[windows.leads(windows.end)].all()
    np.testing.assert_array_equal(*windows.inputs[windows.first[0] + np.array([49, 50]), 1:])


def test_repeats_and_buckets_take_the_commonest_category():
    rows = hourly(48).assign(sky=["fog"] * 10 + ["sun"] * 14 + ["fog"] * 13 + ["sun"] * 11)
    assert cleaned(rows, resample="D", **SKY).frame["future:sky"].tolist() == ["sun", "fog"]
    repeated = pd.concat([rows, rows[:1].assign(sky="sun"), rows[:1].assign(sky="sun")])
    assert cleaned(repeated, **SKY).frame["future:sky"][:2].tolist() == ["sun", "fog"]


def test_codes_are_categories_on_request_however_they_are_written():
    rows = with_sky([1, 2.0, "1.0", "a"] * 26)
    assert coming(built(cleaned(rows, categorical_covariates=("sky",), **SKY))) == ["1", "2", "1", "a"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "3.5", "broken"] * 26, "'broken' in column 'sky' is not a number"),
        ([f"{degrees % 30} °C" for degrees in range(104)], "'0 °C' in column 'sky' is not a number"),
        ([f"note {number}" for number in range(104)], "no value is common enough"),
        ([""] * 100 + ["sun"] * 4, "no values in the training rows"),
    ],
)
def test_what_is_no_category_is_refused(cells, message):
    with pytest.raises(UserError, match=message):
        built(cleaned(with_sky(cells), **SKY))


def test_text_where_numbers_were_learnt_is_refused():
    layout = built(cleaned(with_sky([1.5, 2.5] * 52), **SKY)).layout
    with pytest.raises(UserError, match="'sky' was learnt as numbers, but holds text"):
        build_windows(cleaned(with_sky(["sun", "rain"] * 52), **SKY), layout)


def test_a_weather_file_gives_categories_to_all_items_of_its_store():
    times = hourly(124)["time"]
    rows = pd.concat([hourly(120).assign(store=store, item=item) for store in "ab" for item in "xy"])
    skies = {"a": ["sun", "rain"] * 62, "b": ["rain"] * 123 + ["hail"]}
    issues = [
        pd.DataFrame({"issued_at": times[0], "time": times, "store": s, "sky": skies[s]}) for s in skies
    ]
    series, weather = load_rows(rows, ReadSettings(weather_file="given", **SKY), weather=pd.concat(issues))
    windows = built(series, weather=weather)
    assert windows.layout.covariates[0].categories == ("rain", "sun")
    assert windows.issued[windows.end, :, 1].tolist() == [[1, 0, 1, 0]] * 2 + [[0, 0, 0, 0]] * 2
    assert "'hail'" in details(windows, "not_learnt")[0]


def stores(**columns):
    return pd.concat(
        [
            hourly(120).assign(store=name, **{key: own[n] for key, own in columns.items()})
            for n, name in enumerate("abcd")
        ],
        ignore_index=True,
    )


def test_static_columns_hold_through_gaps_and_need_one_row():
    rows = stores(area=[100, 300, 150, np.nan], kind=["mall", "beach", "mall", "mall"]).drop(range(50, 60))
    rows.loc[1:119, ["area", "kind"]] = None
    windows = built(cleaned(rows, series_id="store", static_covariates=("area", "kind")))
    assert windows.layout.columns == ("area", "kind", "kind")
    expected = [[0, 1, 0], [1, 0, 1], [0.25, 1, 0], [0.5, 1, 0]]
    for first, end, own in zip(windows.first, windows.end, expected, strict=True):
        assert (windows.inputs[first:end, 1:] == own).all()
    assert "without 'area'" in details(windows, "not_learnt")[0]


def test_a_static_column_may_name_the_series_and_must_not_change():
    rows = stores(area=[1, 2, 2, 4])
    assert built(cleaned(rows, target="load", static_covariates=("store",))).ids == tuple("abcd")
    rows.loc[130, "area"] = 9
    with pytest.raises(UserError, match=r"row 131: 'area'.*from '2' to '9' within the series 'b'"):
        cleaned(rows, target="load", series_id="store", static_covariates=("area",))
