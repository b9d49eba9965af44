import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.series import repair
from forecast_pipeline.series.calendar import calendar_seasons, detect_season, phases
from forecast_pipeline.series.loading import load_rows
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline_tests.training_data import hourly_windows, wave


@pytest.mark.parametrize(
    ("frequency", "seasons"),
    [("h", (24, 168)), ("15min", (96, 672)), ("D", (7, 0)), ("B", (5, 0)), ("MS", (12, 0)), ("YS", (1, 0))],
)
def test_seasons_follow_the_frequency(frequency, seasons):
    assert calendar_seasons(frequency) == seasons


def test_a_season_is_found_without_times_and_not_invented():
    noise = np.random.default_rng(0).normal(size=2000)
    assert detect_season(np.sin(2 * np.pi * np.arange(2000) / 17) + 0.3 * noise) % 17 == 0
    assert detect_season(noise) == detect_season(noise.cumsum()) == 1


def test_phases_start_at_midnight_and_on_monday():
    times = pd.DatetimeIndex(["2024-01-01 00:00", "2024-01-04 12:00"]).as_unit("us").asi8
    np.testing.assert_allclose(phases(times)[:, :2], [[0, 0], [0.5, 0.5]])


def test_the_automatic_lookback_is_a_week_only_if_the_series_has_a_season():
    walk = np.random.default_rng(0).normal(size=3000).cumsum()
    lookbacks = [hourly_windows(values, lookback="auto")[0].layout.lookback for values in (wave(3000), walk)]
    assert lookbacks == [168, 24]


def test_the_default_horizon_is_a_season_unless_the_series_is_too_short_for_that():
    horizons = [hourly_windows(wave(n), horizon=None, lookback="auto")[0].layout.horizon for n in (600, 100)]
    assert horizons == [24, 7]


@pytest.mark.parametrize("seed", range(10))
def test_no_repair_looks_ahead(seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random(200) < 0.3, np.nan, random.standard_cauchy(200))
    values[0], cutoff = 1.0, random.integers(1, 200)

    def repaired(rows):
        return repair.median_filter(repair.repair_spikes(repair.fill_gaps(rows, 8), 3.0), 3)

    np.testing.assert_array_equal(repaired(values[:cutoff]), repaired(values)[:cutoff])


def test_a_spike_becomes_the_trailing_median():
    values = np.tile([9.0, 10.0, 11.0], 20)
    spiked = np.where(np.arange(60) == 40, 500.0, values)
    np.testing.assert_array_equal(repair.repair_spikes(spiked, 3.0), values)


def test_a_steep_morning_is_no_spike():
    hours = np.arange(2000) / 4 % 24
    load = 100 + 40 * np.tanh(hours - 7) - 40 * np.tanh((hours - 19) / 3)
    load += np.random.default_rng(0).normal(0, 2, 2000)
    assert np.mean(repair.repair_spikes(load, 5.0) != load) < 0.01


@pytest.mark.parametrize("name", ["a'; drop", "north|south"])
def test_a_separator_inside_a_series_name_stays_text(tmp_path, name):
    one = pd.DataFrame(
        {"time": pd.date_range("2024", periods=50, freq="h"), "id": "plain", "y": np.arange(50.0)}
    )
    pd.concat([one, one.assign(id=name)]).to_csv(tmp_path / "panel.csv", index=False)
    series, _ = load_rows(tmp_path / "panel.csv", ReadSettings(series_id="id"))
    assert set(series.frame["unique_id"]) == {"plain", name}
