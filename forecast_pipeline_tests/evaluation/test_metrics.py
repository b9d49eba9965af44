import numpy as np
import pytest

from forecast_pipeline.evaluation.metrics import Truth, coverage, measure


def truth(actual, series=(0, 0), naive=(2.0,), unit=(1.0,)):
    return Truth(*(np.array(values) for values in (actual, series, naive, unit)))


def test_scores_equal_those_worked_by_hand_and_skip_what_was_not_measured():
    scores = measure(np.array([[12.0, 16], [30, 999]]), truth([[10, 20], [30, np.nan]]))
    assert scores == pytest.approx(
        {
            "rmse": (20 / 3) ** 0.5,
            "mae": 2,
            "mape": (20 + 20) / 3,
            "smape": 200 * (2 / 22 + 4 / 36) / 3,
            "mase": 1,
            "r2": 1 - 20 / 200,
            "bias": -2 / 3,
            "scaled_rmse": (20 / 3) ** 0.5,
        }
    )


def test_a_panels_series_weigh_alike_in_the_scaled_scores():
    scores = measure(np.array([[11.0], [1100]]), truth([[10], [1000]], (0, 1), (2, 200), (1, 100)))
    assert (scores["scaled_rmse"], scores["mase"], scores["mape"]) == pytest.approx((1, 0.5, 10))


def test_a_zero_among_the_actuals_leaves_mape_empty():
    scores = measure(np.array([[0.0], [5]]), truth([[0.0], [5]]))
    assert (scores["mape"], scores["smape"]) == (None, 0)


def test_coverage_counts_the_ends_and_not_the_missing():
    assert coverage(np.zeros(4), np.ones(4), np.array([0, 1, 2, np.nan])) == pytest.approx(2 / 3)
