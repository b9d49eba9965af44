import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.evaluation import diagnostics
from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.tables import prediction_table
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.layout import LayoutSettings, plan_layout
from forecast_pipeline.series.origins import scored_between


def backtest(values, forecast, frequency="h", stride=1, unit=(1.0,), **layout):
    """`forecast(actual, last, rows)` gives the champion. Its interval reaches 2.5 to each side."""
    values = np.atleast_2d(values).astype(float)
    times = pd.date_range("2024-01-01", periods=values.shape[1], freq=frequency, unit="us").to_numpy()
    times = np.tile(times, len(values))
    names = pd.Categorical(np.repeat(list("abc")[: len(values)], values.shape[1]))
    series = CleanSeries(
        pd.DataFrame({"unique_id": names, "ds": times, "local": times, "y": values.ravel()}),
        "y",
        frequency,
        None,
    )
    windows = build_windows(
        series, plan_layout(series, list(values), LayoutSettings(lookback=4, season=1, **layout))
    )
    origins = scored_between(windows, windows.first + 24, windows.end, stride)
    rows = windows.leads(origins)
    naive = np.broadcast_to(windows.inputs[origins - 1, :1], rows.shape)
    champion = forecast(windows.actual[rows], naive, rows - windows.first[0])
    columns = {"champion": champion, "champion-lo-80": champion - 2.5, "champion-hi-80": champion + 2.5}
    table = prediction_table(windows, origins, columns | {"naive": naive})
    return Backtest(windows, origins, np.array(unit), lambda name: table[name].to_numpy())


def errors(test):
    return {"champion": test.errors("champion")}


def test_error_and_coverage_by_lead_skip_what_was_not_measured():
    values = np.ones(200)
    values[100:103] = np.nan
    test = backtest(values, lambda actual, *_: actual + np.arange(1, 5), horizon=4)
    assert diagnostics.by_lead(test, errors(test))["champion"].to_dict() == {1: 1, 2: 2, 3: 3, 4: 4}
    assert diagnostics.coverage_by_lead(test, ["80"])["80"].tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(("frequency", "period", "worst"), [("h", 24, 5), ("D", 7, "Sat"), ("MS", 12, 6)])
def test_error_by_the_calendar_belongs_to_the_time_that_was_forecast(frequency, period, worst):
    test = backtest(
        np.ones(200), lambda actual, _, rows: actual + 3 * (rows % period == 5), frequency, horizon=4
    )
    table = diagnostics.by_calendar(test, errors(test))["champion"]
    assert table[table > 0].to_dict() == {worst: 3}


def test_day_ahead_errors_are_those_of_the_delivered_leads():
    test = backtest(np.ones(400), lambda actual, *_: actual + 1, issue_time="10:00")
    assert diagnostics.by_lead(test, errors(test)).index.tolist() == list(range(14, 38))
    places, leads = diagnostics.laid_end_to_end(test)
    assert leads[places >= 0].tolist() == list(range(14, 38)) * len(test.origins)


def test_peaks_are_each_series_own_and_are_scaled():
    small = np.where(np.arange(224) % 10, 1.0, 5.0)
    test = backtest(
        [small, 100 * small],
        lambda actual, *_: np.where(actual % 100 == 5, 3, actual),
        unit=(1, 100),
        horizon=1,
    )
    row = diagnostics.at_peaks(test, errors(test)).iloc[0]
    assert row["peak_bias"] == pytest.approx(
        -1
    )  # the small series' peaks are missed by 2, the large one's met
    assert row["bias"] == pytest.approx(-0.1)


@pytest.mark.parametrize("stride", [1, 5])
def test_laid_end_to_end_every_scored_row_has_a_forecast_of_itself_and_late_leads_show(stride):
    test = backtest(
        np.arange(600), lambda actual, *_: actual + np.arange(1, 7) / 10, stride=stride, horizon=6
    )
    places, leads = diagnostics.laid_end_to_end(test)
    rows = np.flatnonzero(places >= 0)
    assert rows.tolist() == np.unique(test.windows.leads(test.origins)[test.counted]).tolist()
    assert test.column("champion")[places[rows]] == pytest.approx(
        test.windows.actual[rows] + leads[rows] / 10
    )
    assert np.mean(leads[rows] == 5) > 0.15


def test_a_forecast_that_copies_the_last_value_lags_and_a_skilful_one_does_not():
    walk = np.random.default_rng(0).normal(size=300).cumsum()
    assert diagnostics.lags_its_input(backtest(walk, lambda actual, last, _: last + 0.05, horizon=1))
    assert not diagnostics.lags_its_input(
        backtest(walk, lambda actual, last, _: (actual + last) / 2, horizon=1)
    )


def test_a_comparison_gives_the_share_by_which_the_rmse_is_lower():
    walk = np.random.default_rng(0).normal(size=300).cumsum()
    comparison = backtest(walk, lambda actual, last, _: (3 * last + actual) / 4, horizon=2).compare(
        "champion", "naive"
    )
    assert comparison.gain == pytest.approx(0.25)
    assert comparison.significant


def test_rounding_errors_are_no_difference():
    test = backtest(np.full(100, 7.0), lambda actual, *_: actual + 1e-7, horizon=2)
    comparison = test.compare("champion", "naive")
    assert (comparison.gain, comparison.test) == (0, None)


def test_real_errors_on_a_high_level_are_not_taken_for_rounding():
    values = 1e9 + np.random.default_rng(0).normal(size=100)
    assert not backtest(values, lambda actual, *_: actual + 0.5, horizon=2).is_exact("champion")
