import numpy as np
import pytest
from scipy.stats import norm

from forecast_pipeline.evaluation.blend import Blend, Member, blend
from forecast_pipeline.evaluation.metrics import Truth
from forecast_pipeline.evaluation.own_limits import Limits
from forecast_pipeline.evaluation.selection import Forecasts, Selection
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.evaluation.widths import Widths
from forecast_pipeline.models.distribution import NORMAL, Forecast
from forecast_pipeline_tests.training_data import hourly_windows


def stretched(values, spread, probabilities, **output):
    """A forecast of 0 with normal quantiles, calibrated along the series."""
    windows, _ = hourly_windows(values)
    origins = np.arange(windows.first[0] + 200, windows.end[0] - 6)
    point, limits = (
        np.zeros((len(origins), 6)),
        Limits.at(windows, origins, OutputSettings(own_limits=False, **output)),
    )
    blended = Blend(point, point[..., None] + spread * NORMAL, point, point[:, 0] > 0, point[:, 0], limits)
    return Widths.blank().follow(windows, origins, blended, np.array(probabilities))[0]


@pytest.mark.parametrize("spread", [0.3, 1, 4])
def test_quantiles_that_are_too_narrow_or_too_wide_come_right(spread):
    probabilities = [0.05, 0.1, 0.3, 0.5, 0.9]
    found = stretched(np.random.default_rng(0).normal(size=6000), spread, probabilities)
    np.testing.assert_allclose(found[2000:, 0].mean(axis=0), norm.ppf(probabilities), atol=0.2)
    np.testing.assert_allclose(found[0, 0], spread * norm.ppf(probabilities), atol=0.01)


def test_values_on_a_bound_do_not_bias_the_width():
    found = stretched(np.random.default_rng(0).normal(size=6000).clip(0), 1, [0.9], lower_bound=0)
    assert found[2000:].mean() == pytest.approx(1.28, abs=0.08)


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_are_ordered_and_depend_only_on_values_before_their_cutoff(seed):
    random = np.random.default_rng(seed)
    values, cutoff = random.standard_cauchy(600), random.integers(210, 590)
    values[random.integers(1, 590, 40)] = np.nan
    probabilities = np.sort(random.uniform(0.001, 0.999, 7))
    one, other = (
        stretched(v, 1, probabilities) for v in (values, np.where(np.arange(600) >= cutoff, 99, values))
    )
    assert (np.diff(one) >= 0).all() and np.isfinite(one).all()
    np.testing.assert_array_equal(one[: cutoff - 199], other[: cutoff - 199])


@pytest.fixture
def block():
    windows, origins = hourly_windows(np.random.default_rng(0).normal(size=600))
    return windows, origins.valid, Limits.at(windows, origins.valid, OutputSettings())


def test_a_blend_averages_points_and_shapes_and_skips_a_member_without_numbers(block):
    windows, origins, limits = block
    ones = np.ones(limits.low.shape)
    forecasts = {
        name: Forecast(level * ones, level * (ones[..., None] + NORMAL))
        for name, level in (("naive", 2), ("b", 6))
    }
    forecasts |= {"c": Forecast(10 * ones), "seasonal_naive": Forecast(ones)}
    forecasts["c"].point[0, 0] = np.nan
    members = [Member("naive", "", {}, 0.25, 0.5), Member("b", "", {}, 0.25, 0.5), Member("c", "", {}, 0.5)]
    blended = blend(members, "naive", forecasts, windows, origins, limits)
    np.testing.assert_allclose(blended.quantiles[:2, 0], [4 + 4 * NORMAL, 7 + 4 * NORMAL])
    assert [bool(reason) for reason in blended.reasons[:2]] == [True, False]


def test_a_model_that_returns_nan_gets_no_weight(block):
    windows, origins, limits = block
    actual = windows.scored(origins)
    points = {
        "nan": actual * np.nan,
        "once": np.where(actual == actual.max(), np.nan, actual),
        "sound": 0 * actual,
    }
    forecasts = {name: Forecasts(origins, Forecast(point)) for name, point in points.items()}
    truth = Truth(actual, np.zeros(len(origins), int), np.ones(1), np.ones(1))
    members = Selection(windows, origins, truth, limits, forecasts).members(
        [Member(name, "linear") for name in points]
    )
    assert [(member.name, member.weight) for member in members] == [("sound", 1.0)]


def test_of_two_equal_models_the_one_that_was_tuned_on_few_validation_rows_loses(block):
    windows, origins, limits = block
    actual = windows.scored(origins)
    forecasts = dict.fromkeys(("network", "chronos"), Forecasts(origins, Forecast(0 * actual)))
    selection = Selection(
        windows, origins, Truth(actual, 0 * origins, np.ones(1), np.ones(1)), limits, forecasts
    )
    (winner,) = selection.members([Member(name, name) for name in forecasts], blend=False)
    assert winner.name == "chronos"
