"""Bad readings, meters, launches and holes, up to the arrays that models read."""

import numpy as np
import pandas as pd
import pytest

from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.series.reading_helpers import cleaned, counts, windows_of


def own(windows, values):
    return values[windows.first[0] : windows.end[0]]


def changed(frame, rows, values):
    frame = frame.copy()
    frame.loc[rows, "load"] = values
    return frame


def meter(rows=480, seed=0):
    frame = hourly_load(rows, seed)
    return frame.assign(load=45_000 + frame["load"].cumsum() / 100)


def daily(values, **columns):
    return pd.DataFrame({"time": pd.date_range("2022-01-03", periods=len(values)), "load": values, **columns})


@pytest.mark.parametrize("row", [300, 479])
@pytest.mark.parametrize("factor", [0, 10, -1])
def test_a_bad_reading_is_named_replaced_and_not_learnt_but_still_scored(row, factor):
    good = hourly_load()["load"][row]
    windows = windows_of(changed(hourly_load(), row, factor * good))
    (repair,) = windows.repairs
    assert (repair.kind, repair.count) == ("bad_readings", 1)
    assert str(hourly_load()["time"][row]) in repair.detail
    assert own(windows, windows.inputs)[row, 0] == pytest.approx(good, rel=0.1)
    assert np.flatnonzero(np.isnan(own(windows, windows.trusted))).tolist() == [row]
    assert own(windows, windows.actual)[row] == factor * good


def test_a_new_level_is_believed_from_its_third_reading():
    frame = hourly_load()
    frame.loc[400:, "load"] += 300
    windows = windows_of(frame)
    assert [(repair.kind, repair.count) for repair in windows.repairs] == [("level_shifts", 1)]
    np.testing.assert_allclose(own(windows, windows.inputs)[:, 0], hourly_load()["load"], atol=10)
    added = windows.as_measured(windows.first + np.arange(400, 405), np.zeros((5, 24)))[:, 0]
    np.testing.assert_allclose(added, [0, 0, 0, 300, 300], atol=10)
    across = windows.first + 390
    assert np.isfinite(windows.scored(across)).all()
    assert np.isfinite(windows.scored(across, windows.believed)).sum() == 10


def test_a_peak_that_fades_is_no_new_level():
    frame = hourly_load()
    frame.loc[400:407, "load"] += [500, 480, 450, 300, 200, 100, 50, 10]
    np.testing.assert_array_equal(cleaned(frame).trusted[410:], frame["load"][410:])


def test_zeros_that_last_are_a_stop_and_leave_no_trace_once_it_is_over():
    windows = windows_of(changed(hourly_load(), range(400, 440), 0))
    assert np.flatnonzero(own(windows, windows.stopped)).tolist() == list(range(406, 440))
    assert own(windows, windows.inputs)[:, 0].min() > 65


@pytest.mark.parametrize("seed", range(5))
def test_what_is_usual_for_a_series_is_left_alone(seed):
    random, days = np.random.default_rng(seed), np.arange(700)
    noise = random.normal(100, 3, 700)
    for values in (
        random.poisson(4, 700),
        random.poisson(5, 700) * (random.random(700) < 0.1),
        noise * (days % 7 != 6),
        noise * np.where(days % 7 == 5, 8, 1),
        noise * 1.01**days,
    ):
        assert cleaned(daily(values)).repairs == ()
    months = pd.date_range("2020", periods=48, freq="MS")
    assert (
        cleaned(pd.DataFrame({"time": months, "y": noise[:48] * (1 + 4 * (months.month == 12))})).repairs
        == ()
    )


def test_promotions_and_holidays_that_the_user_names_explain_their_readings():
    noise, promotion = np.random.default_rng(0).normal(100, 3, 700), np.arange(700) % 150 == 100
    frame = daily(noise * np.where(promotion, 5, 1), promotion=promotion)
    assert counts(cleaned(frame, target="load")) == {"bad_readings": 4}
    assert cleaned(frame, future_covariates=("promotion",)).repairs == ()
    frame = changed(daily(noise), [273, 638], 0)  # 3 October
    assert counts(cleaned(frame)) == {"bad_readings": 2}
    assert cleaned(frame, holidays="DE").repairs == cleaned(frame, repair_readings=False).repairs == ()


@pytest.mark.parametrize("seed", range(20))
def test_no_input_depends_on_a_later_row(seed):
    random = np.random.default_rng(seed)
    frame = meter(600, seed) if seed % 2 else hourly_load(600, seed)
    for start in random.integers(210, 600, 12):
        frame.loc[start : start + random.choice([0, 1, 3, 30]), "load"] *= random.choice(
            [0, 0.01, 10, np.nan]
        )
    whole = windows_of(frame)
    for cutoff in random.choice(frame.dropna().index[frame.dropna().index > 420], 5):
        known = windows_of(frame[: cutoff + 1])
        for name in ("inputs", "trusted", "level", *(["reading"] if seed % 2 else [])):
            early, late = (own(windows, getattr(windows, name)) for windows in (known, whole))
            np.testing.assert_allclose(early, late[: cutoff + 1])


@pytest.mark.parametrize(
    ("rows", "values"),
    [([], []), ([100, 470], 0), (range(300, 310), 0), ([479], 0), ([479], 450_000), ([5], 0)],
)
def test_a_meter_is_read_as_increments_that_add_up_from_its_true_reading(rows, values):
    windows = windows_of(changed(meter(), rows, values))
    assert 0.6 < own(windows, windows.inputs)[1:, 0].min() < own(windows, windows.inputs).max() < 1.4
    assert sum(repair.count for repair in windows.repairs) == len(rows)
    forecast = windows.as_measured(windows.end, np.ones((1, 24)))
    np.testing.assert_allclose(forecast[0], meter()["load"][479] + np.arange(1, 25), atol=0.2)


@pytest.mark.parametrize(("row", "start"), [(100, 0.4), (400, 0), (400, 9000), (400, 3e6), (479, 0.4)])
def test_a_meter_counts_on_from_a_reset_and_no_forecast_is_scored_across_it(row, start):
    frame = meter()
    frame.loc[row:, "load"] += start - frame["load"][row]
    windows = windows_of(frame)
    assert [repair.count for repair in windows.repairs if repair.kind == "meter_resets"] == [1]
    assert 0.6 < own(windows, windows.inputs)[1:, 0].min() < own(windows, windows.inputs).max() < 1.4
    assert windows.as_measured(windows.end, np.ones((1, 24)))[0, 0] == frame["load"][479] + 1
    assert np.isfinite(windows.scored(windows.first + row - 3)[0]).tolist() == [True] * 3 + [False] * 21


def test_only_meters_are_meters_unless_the_setting_says_otherwise():
    load = hourly_load()
    today = load.assign(load=load["load"].groupby(load.index // 24).cumsum())
    panel = pd.concat(part.assign(id=name) for name, part in {"a": load, "b": meter(), "c": today}.items())
    assert cleaned(panel).cumulative == ("b",)
    assert cleaned(meter()).cumulative is True
    np.testing.assert_array_equal(cleaned(meter(), cumulative=False).trusted, meter()["load"])
    np.testing.assert_allclose(cleaned(meter(5), cumulative=True).trusted, meter(5)["load"].diff())


def test_zeros_before_a_launch_are_dropped_but_not_those_of_a_first_weekend():
    sales = np.random.default_rng(0).normal(100, 3, 200)
    starts = {"old": 2, "new": 150, "planned": 200}
    panel = pd.concat(daily(sales * (np.arange(200) >= day), id=name) for name, day in starts.items())
    series = cleaned(panel)
    assert series.frame["unique_id"].value_counts().to_dict() == {"old": 200, "new": 50, "planned": 1}
    assert counts(series) == {"before_launch": 349}
    assert len(cleaned(panel, drop_before_launch=False).frame) == 600
    assert len(cleaned(daily(np.zeros(200))).frame) == 200


def with_coming_temperatures(empty):
    frame = hourly_load(504).assign(t=np.arange(504.0))
    frame.loc[480:, "load"] = np.nan
    frame.loc[empty, "t"] = np.nan
    return frame


@pytest.mark.parametrize("empty", [[490], [480], range(485, 491), range(1, 503, 2)])
def test_short_holes_in_a_future_covariate_are_interpolated_and_listed(empty):
    windows = windows_of(with_coming_temperatures(empty), future_covariates=("t",))
    leads = windows.leads(windows.end)[0]
    np.testing.assert_allclose(windows.inputs[leads, 1], np.arange(480, 504))
    assert windows.future_given[leads].all()
    assert [(repair.kind, repair.count) for repair in windows.repairs] == [("interpolated", len(empty))]


@pytest.mark.parametrize(
    ("empty", "longest", "missing"), [([503], None, 0), (range(485, 495), None, 10), ([490, 503], 0, 2)]
)
def test_only_short_holes_are_excused_even_at_the_end(empty, longest, missing):
    windows = windows_of(with_coming_temperatures(empty), future_covariates=("t",), longest_hole=longest)
    assert (~windows.future_given[windows.leads(windows.end)]).sum() == missing


def test_observations_beside_a_weather_file_are_not_interpolated():
    series = cleaned(with_coming_temperatures([100, 490]), future_covariates=("t",), weather_file="w.csv")
    assert np.flatnonzero(series.frame["future:t"].isna()).tolist() == [100]
