import numpy as np
import pytest

from forecast_pipeline.evaluation.metrics import Truth, measure
from forecast_pipeline.evaluation.tables import leaderboard, series_table

# A small series and one a thousand times its size.
TRUTH = Truth(np.array([[1.0, 2], [1000, np.nan]]), np.array([0, 1]), np.ones(2), np.array([1.0, 1000]))
MODELS = {"linear": np.array([[3.0, 4], [1000, 0]]), "champion": np.array([[1.0, 2], [1030, 0]])}


def test_a_panel_ranks_by_scaled_error_and_not_by_its_largest_series():
    table = leaderboard([{"model": name, **measure(values, TRUTH)} for name, values in MODELS.items()])
    assert table["model"].tolist() == ["champion", "linear"]
    assert table["rmse"].tolist() == pytest.approx([np.sqrt(900 / 3), np.sqrt(8 / 3)])


def test_each_series_is_scored_on_its_own_measured_values():
    table = series_table(MODELS, TRUTH, ["small", "large"]).set_index(["unique_id", "model"])["rmse"]
    assert table.to_dict() == {
        ("small", "linear"): 2,
        ("small", "champion"): 0,
        ("large", "linear"): 0,
        ("large", "champion"): 30,
    }
