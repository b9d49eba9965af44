import numpy as np
import pytest

from forecast_pipeline.evaluation.intervals import Errors, offsets, rolling_offsets

ONE = np.ones(1)


def errors(values, first=0):
    return Errors(values, np.zeros(len(values), int), first + np.arange(len(values)))


def test_the_ends_are_the_order_statistics_that_a_new_error_falls_between():
    values = np.arange(-9.0, 10)[:, None] * [1, 10]  # 19 errors: the 2nd and the 18th enclose 80%
    np.testing.assert_allclose(offsets(values, [80, 50]), [[[-8, -80], [-5, -50]], [[8, 80], [5, 50]]])


@pytest.mark.parametrize("seed", range(20))
def test_intervals_are_finite_and_never_cross_whatever_the_errors(seed):
    random = np.random.default_rng(seed)
    values = random.standard_cauchy((random.integers(2, 90), 4)) + random.normal(0, 9)
    values[random.random(values.shape) < random.random()] = np.nan
    half, levels = len(values) // 2, np.sort(random.uniform(1, 99.9, 4))
    low, high = rolling_offsets(errors(values[:half]), errors(values[half:], half), ONE, levels)
    assert (np.diff([*low[::-1], np.zeros_like(low[0]), *high], axis=0) >= 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_an_interval_depends_only_on_errors_known_at_its_cutoff(seed):
    random = np.random.default_rng(seed)
    values, origin = random.normal(size=(300, 6)), random.integers(110, 300)
    changed = np.where(np.arange(300)[:, None] + np.arange(6) >= origin, 1000.0, values)
    first, second = (
        rolling_offsets(errors(v[:100]), errors(v[105:], 105), ONE, [80]) for v in (values, changed)
    )
    assert np.array_equal(first[:, :, : origin - 104], second[:, :, : origin - 104])


@pytest.mark.parametrize("level", [50, 80, 95])
def test_coverage_is_as_stated_at_each_lead_and_recovers_when_errors_triple(level):
    values = np.random.default_rng(0).standard_t(4, (6000, 2)) * [1, 5]
    values[1000:] *= 3
    low, high = rolling_offsets(errors(values[:500]), errors(values[500:], 500), ONE, [level])[:, 0, 1500:]
    covered = (low <= values[2000:]) & (values[2000:] <= high)
    np.testing.assert_allclose(covered.mean(axis=0), level / 100, atol=0.015)


def test_a_series_with_few_errors_borrows_the_panels_in_its_own_unit():
    start = errors(np.arange(-9.0, 10)[:, None])
    later = Errors(np.zeros((1, 1)), np.array([1]), np.array([100]))
    np.testing.assert_allclose(rolling_offsets(start, later, np.array([1, 100]), [80]).ravel(), [-800, 800])
