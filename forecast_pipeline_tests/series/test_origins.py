"""How many origins a block is scored on."""

import numpy as np
import pytest

from forecast_pipeline_tests.training_data import hourly_windows


@pytest.mark.parametrize(("horizon", "count"), [(168, 6000 - 167), (180, 200_000 // 180), (480, 1000)])
def test_a_block_is_scored_whole_up_to_a_million_values_and_else_on_an_even_sample(horizon, count):
    windows, origins = hourly_windows(np.random.default_rng(0).normal(size=40_000), horizon=horizon)
    for block in (origins.valid, origins.test):
        assert len(block) == count
        assert len(np.unique(windows.leads(block))) > 0.99 * 6000
        assert np.bincount(block % 24).min() > count / 24 / 2
