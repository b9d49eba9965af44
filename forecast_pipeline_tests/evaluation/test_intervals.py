import numpy as np
import pytest

from forecast_pipeline.evaluation.intervals import Errors, offsets, rolling_offsets

ONE = np.ones(1)


def ends(levels):
    return 0.5 + np.array([[-1], [1]]) * np.array(levels) / 200


def errors(values):
    return Errors(values, np.zeros(len(values), int))


def rolling(start, later, levels):
    """(2, levels, origins, horizon)"""
    every = np.ones(len(later), dtype=bool)
    found = rolling_offsets(
        errors(start), errors(later), np.arange(len(later)), every, ONE, ends(levels).ravel()
    )
    return found.transpose(2, 0, 1).reshape(2, len(levels), *later.shape)


def test_the_ends_are_the_order_statistics_that_a_new_error_falls_between():
    values = np.arange(-9.0, 10)[:, None] * [1, 10]  # 19 errors: the 2nd and the 18th enclose 80%
    np.testing.assert_allclose(offsets(values, ends([80, 50]).ravel()), [[-8, -5, 8, 5], [-80, -50, 80, 50]])


@pytest.mark.parametrize("seed", range(20))
def test_intervals_are_finite_and_never_cross_whatever_the_errors(seed):
    random = np.random.default_rng(seed)
    values = random.standard_cauchy((random.integers(2, 90), 4)) + random.normal(0, 9)
    values[random.random(values.shape) < random.random()] = np.nan
    half, levels = len(values) // 2, np.sort(random.uniform(1, 99.9, 4))
    low, high = rolling(values[:half], values[half:], levels)
    assert (np.diff([*low[::-1], *high], axis=0) >= 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_an_interval_depends_only_on_errors_known_at_its_cutoff(seed):
    random = np.random.default_rng(seed)
    values, origin = random.normal(size=(300, 6)), random.integers(110, 300)
    changed = np.where(np.arange(300)[:, None] + np.arange(6) >= origin, 1000.0, values)
    first, second = (rolling(v[:100], v[105:], [80]) for v in (values, changed))
    assert np.array_equal(first[:, :, : origin - 104], second[:, :, : origin - 104])


@pytest.mark.parametrize("level", [50, 80, 95])
def test_coverage_is_as_stated_at_each_lead_and_recovers_when_errors_triple(level):
    values = np.random.default_rng(0).standard_t(4, (6000, 2)) * [1, 5]
    values[1000:] *= 3
    low, high = rolling(values[:500], values[500:], [level])[:, 0, 1500:]
    covered = (low <= values[2000:]) & (values[2000:] <= high)
    np.testing.assert_allclose(covered.mean(axis=0), level / 100, atol=0.015)


def test_a_series_with_few_errors_borrows_the_panels_in_its_own_unit():
    start = errors(np.arange(-9.0, 10)[:, None])
    later, units = Errors(np.zeros((1, 1)), np.array([1])), np.array([1, 100])
    found = rolling_offsets(start, later, np.array([100]), np.array([True]), units, ends([80]).ravel())
    np.testing.assert_allclose(found.ravel(), [-800, 800])
