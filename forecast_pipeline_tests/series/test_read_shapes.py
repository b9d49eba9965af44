"""Tables that are not one time of one series a row read as their long form does."""

import csv

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.cli import main
from forecast_pipeline.errors import UserError
from forecast_pipeline.series.calendar import holiday_flags
from forecast_pipeline.series.grid import times_after
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline.series.step import step_of
from forecast_pipeline_tests.series.reading_helpers import assert_holds, cleaned, counts, hourly, ramp, saved

DAYS = pd.date_range("2024-03-04", periods=12)


def by_series(series):
    return {name: own["y"].tolist() for name, own in series.frame.groupby("unique_id")}


def panel(**levels):
    rows = pd.MultiIndex.from_product([*levels.values(), DAYS], names=[*levels, "date"]).to_frame(index=False)
    return rows.assign(sales=np.arange(len(rows)) + 0.5)


def day_rows(rows, names):
    values = pd.DataFrame(rows["load"].to_numpy().reshape(-1, len(names)), columns=names)
    return values.assign(date=DAYS[: len(values)])[["date", *names]]


@pytest.mark.parametrize("seed", range(6))
def test_the_id_columns_are_found_among_others_in_any_order_of_rows(seed):
    random = np.random.default_rng(seed)
    names = [["store", "item"], ["store_id", "item_id"], ["region", "store", "item"]][seed % 3]
    rows = panel(**{name: range(1, random.integers(3, 6)) for name in names})
    rows = rows.assign(promo=random.integers(0, 2, len(rows))).sample(frac=1, random_state=seed)
    expected = {
        "/".join(map(str, key)): own.sort_values("date")["sales"].tolist() for key, own in rows.groupby(names)
    }
    assert by_series(cleaned(rows, target="sales")) == expected
    assert by_series(cleaned(rows, target="sales", series_id=tuple(names))) == expected


def test_ids_written_as_floats_are_found_and_a_static_column_names_no_series_needlessly(tmp_path):
    rows = panel(store=[1.0, 2.0], item=[1.0, 2.0]).assign(
        region=lambda own: "r" + own["store"].astype("str")
    )
    series = cleaned(saved(tmp_path, rows.to_csv(index=False)), static_covariates=("region",))
    assert list(by_series(series)) == ["1/1", "1/2", "2/1", "2/2"]


@pytest.mark.parametrize("slip", ["CAFÉ", "cafe\u0301", "café."])
def test_a_slip_in_the_name_of_a_series_is_listed(slip):
    rows = panel(store=["café", "pier"])
    assert counts(cleaned(rows)) == {}
    rows.loc[(rows["store"] == "café").idxmax(), "store"] = slip
    assert counts(cleaned(rows)) == {"similar_names": 2}


def test_quotes_in_a_name_are_kept_and_those_around_a_cell_are_not(tmp_path):
    names = ['"The" shop', 'a, "b"', 'pipe 12"']
    assert list(by_series(cleaned(saved(tmp_path, panel(store=names).to_csv(index=False))))) == names
    spaced = panel(store=["a", "b"]).to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", ")
    assert by_series(cleaned(saved(tmp_path, spaced))) == by_series(cleaned(panel(store=["a", "b"])))


def test_fifty_items_are_series_but_hours_are_not():
    assert len(by_series(cleaned(panel(store=[1, 2], item=range(50))))) == 100
    with pytest.raises(UserError, match="differ in 'store', 'k'"):
        cleaned(panel(store=[1, 2], k=range(24)))


def test_series_that_would_share_a_name_are_refused():
    with pytest.raises(UserError, match="both be named 'a/b/c'"):
        cleaned(panel(store=["a", "a/b"], item=["c", "b/c"]), series_id=("store", "item"))


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("*", ["east", "zone [1]", "zone [2]"]),
        ("ZONE [*", ["zone [1]", "zone [2]"]),
        (("east", "zone [2]"), ["east", "zone [2]"]),
    ],
)
def test_a_column_per_series(target, names):
    rows = pd.DataFrame(
        {"date": DAYS, "zone [1]": 1.5, "zone [2]": 2.5, "east": 3.5, "temp": range(12), "note": "x"}
    )
    series = cleaned(rows, target=target, past_covariates=("temp",))
    assert by_series(series) == {name: rows[name].tolist() for name in names}
    assert series.frame["past:temp"].tolist() == list(range(12)) * len(names)


def test_a_column_per_series_beside_an_id_column():
    rows = panel(store=["a", "b"]).assign(returns=0.25)
    assert list(by_series(cleaned(rows, target="*"))) == ["a/returns", "a/sales", "b/returns", "b/sales"]


def test_the_flags_repeat(tmp_path, capsys):
    panel(store=[1, 2], item=[1, 2, 3]).assign(returns=0.25).to_csv(
        path := tmp_path / "sales.csv", index=False
    )
    flags = ["--series-id", "store", "--series-id", "item", "--target", "sales", "--target", "returns"]
    assert main(["inspect", str(path), "--json", *flags]) == 0
    assert '"series": 12' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("names", "start", "step"),
    [
        ([f"{hour:02}:00" for hour in range(24)], "00:00", "h"),
        ([f"{hour % 24}:00" for hour in range(1, 25)], "01:00", "h"),
        ([f"{(hour + 6) % 24:02}:00:00" for hour in range(24)], "06:00", "h"),
        ([f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)], "00:00", "h"),
        ([f"{hour % 12 or 12} {'AP'[hour // 12]}M" for hour in range(24)], "00:00", "h"),
        ([f"HE{hour:02}" for hour in range(1, 25)], "01:00", "h"),
        ([str(hour) for hour in range(24)], "00:00", "h"),
        ([f"Period {period}" for period in range(1, 49)], "00:00", "30min"),
    ],
)
def test_a_row_per_day(tmp_path, names, start, step):
    expected = ramp(pd.date_range(f"2024-03-04 {start}", periods=5 * len(names), freq=step))
    table = day_rows(expected, names).assign(total=1.5)
    assert_holds(cleaned(table), expected)
    assert_holds(cleaned(saved(tmp_path, table[::-1].to_csv(index=False)), target="load"), expected)


def test_day_rows_of_two_meters_know_a_past_covariate_only_at_the_days_end():
    one = day_rows(hourly(72), [f"h{hour}" for hour in range(24)]).assign(mean_temp=[1.5, 2.5, 3.5])
    series = cleaned(
        pd.concat([one.assign(meter="a"), one.assign(meter="b")]), past_covariates=("mean_temp",)
    )
    assert by_series(series) == dict.fromkeys("ab", hourly(72)["load"].tolist())
    assert set(series.frame.dropna()["ds"].dt.hour) == {23}


def test_numbered_meters_are_no_hours():
    with pytest.raises(UserError, match="several numeric columns"):
        cleaned(day_rows(hourly(72), [f"meter {number}" for number in range(1, 25)]))


@pytest.mark.parametrize("start", ["2024-03-29", "2024-10-25"])
def test_days_of_23_and_25_hours(start):
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta("5D"), freq="h", tz="Europe/Berlin")[:-1]
    expected = ramp(times)
    rows = expected.assign(time=times.tz_localize(None).normalize())
    assert_holds(cleaned(rows, timezone="Europe/Berlin"), expected)
    assert counts(cleaned(rows))["uneven_dates"] in (23, 25)
    numbered = rows.assign(n=rows.groupby("time").cumcount() + 1).pivot(
        index="time", columns="n", values="load"
    )
    assert_holds(cleaned(numbered.add_prefix("P"), timezone="Europe/Berlin"), expected)


@pytest.mark.parametrize("step", ["h", "15min"])
def test_rows_without_a_clock_may_begin_and_end_within_a_day(step):
    expected = ramp(pd.date_range("2024-03-04 17:00", "2024-03-09 09:00", freq=step))
    assert_holds(cleaned(expected.assign(time=expected["time"].dt.date)), expected)


def test_rows_without_a_clock_keep_their_series_apart_and_need_their_order():
    rows = hourly(96).assign(time=lambda own: own["time"].dt.date)
    both = pd.concat([rows.assign(meter="a"), rows.assign(meter="b")]).sort_values("time", kind="stable")
    assert by_series(cleaned(both)) == dict.fromkeys("ab", rows["load"].tolist())
    with pytest.raises(UserError, match="Put the oldest row first"):
        cleaned(rows[::-1])
    with pytest.raises(UserError, match="repeat a time"):
        cleaned(rows.assign(shop=list("abcd") * 24))


@pytest.mark.parametrize("name", ["week", "YearWeek", "date", "x"])
@pytest.mark.parametrize("spelling", ["%G%V", "%G-%V", "%G.%V", "%GW%V", "KW %V/%G"])
def test_year_and_week(tmp_path, name, spelling):
    expected = ramp(pd.date_range("2020-02-03", periods=60, freq="W-MON"))  # 2020 has a week 53
    table = pd.DataFrame({name: expected["time"].dt.strftime(spelling), "load": expected["load"]})
    path = saved(tmp_path, table.to_csv(index=False))
    assert_holds(cleaned(path), expected)
    assert_holds(cleaned(pd.read_csv(path)), expected)


@pytest.mark.parametrize("thousands", ["", " ", "\u00a0"])
def test_weeks_below_a_title(tmp_path, thousands):
    lines = [f"202{thousands}4{week:02},{99.5 + week}" for week in range(1, 30)]
    series = cleaned(saved(tmp_path, "\n".join(["Weekly sales", "week,load", *lines])))
    assert (series.frequency, series.frame["y"][0]) == ("W-MON", 100.5)


def test_up_to_12_the_name_tells_weeks_from_months_and_a_wrong_week_is_named():
    stamps = list(range(202301, 202313))
    assert cleaned(ramp(stamps).rename(columns={"time": "week"})).frequency == "W-MON"
    assert cleaned(ramp(stamps)).frequency == "MS"
    with pytest.raises(UserError, match="row 53: '202353'"):
        cleaned(ramp([*range(202301, 202354), 202401]))


@pytest.mark.parametrize("alias", ["SMS-15", "SMS-16", "SME-15"])
def test_twice_a_month(alias):
    times = pd.date_range("2021-01-01", periods=83, freq=alias)
    expected = ramp(times[:80]).assign(load=lambda own: own["load"].mask(own.index.isin([7, 30, 31])))
    series = cleaned(expected.dropna())
    assert_holds(series, expected)
    assert (series.frequency, series.seasons) == (alias, (24, 0))
    assert times_after(times[79], 3, alias, None).equals(times[80:])
    step, ticks = step_of(alias), times.as_unit("us").asi8
    np.testing.assert_array_equal(step.time(step.count(ticks)), ticks)


def test_paydays_before_a_weekend_are_twice_a_month_and_fortnights_are_not():
    times = pd.date_range("2021-01-01", periods=80, freq="SME")
    assert_holds(cleaned(ramp(times.map(pd.offsets.BDay().rollback))), ramp(times))
    assert cleaned(ramp(pd.date_range("2021-01-01", periods=80, freq="14D").delete(9))).frequency == "2W-FRI"


@pytest.mark.parametrize(("mean_gap", "fitting"), [(15, "min"), (900, "h"), (18_000, "D")])
def test_irregular_readings_are_told_the_step_that_fits(mean_gap, fitting):
    seconds = np.random.default_rng(0).exponential(mean_gap, 1500).cumsum()
    rows = ramp(pd.Timestamp("2024-03-01") + pd.to_timedelta(seconds, "s")).astype({"load": "str"})
    rows.loc[[5, 90], "load"] = "unavailable", "unknown"
    with pytest.raises(UserError, match=f'`resample` to "{fitting}"'):
        cleaned(rows)
    series = cleaned(rows, resample=fitting)
    assert counts(series)["missing_words"] == 2 and series.frame["y"].notna().mean() > 0.95


def test_the_sensors_of_one_export_stay_apart():
    rows = ramp(pd.date_range("2024-03-01", periods=40, freq="30min")).assign(entity_id=["a", "b"] * 20)
    assert list(by_series(cleaned(rows))) == ["a", "b"]


@pytest.mark.parametrize("digits", [0, 1, 6])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_column_t_of_temperatures_is_no_time(digits, noise):
    wave = 10 + 8 * np.sin(np.arange(200) / 3.8) + np.random.default_rng(0).normal(0, noise, 200)
    rows = pd.DataFrame({"t": wave.round(digits), "load": np.arange(200) + 0.5})
    assert cleaned(rows, target="load").frame["y"].tolist() == rows["load"].tolist()


def test_a_column_t_that_counts_is_the_time_even_shuffled():
    rows = pd.DataFrame({"t": range(50), "load": np.arange(50) + 0.5}).sample(frac=1, random_state=0)
    assert read(rows, ReadSettings()).time == ("t",)


def test_holiday_names():
    peace_festival = pd.DatetimeIndex(["2024-08-08"]).as_unit("us").asi8
    assert [holiday_flags(peace_festival, name)[0] for name in ("DE-Augsburg", "de-augsburg", "DE-BY")] == [
        1,
        1,
        0,
    ]
    with pytest.raises(UserError, match="AU-TAS, AU-VIC"):
        cleaned(hourly(), holidays="AU-Victoria")
