import numpy as np
import pytest
import torch

from forecast_pipeline.models.analogues import _solve, analogues
from forecast_pipeline.models.batches import Batch
from forecast_pipeline.series.layout import InputSettings, Layout


@pytest.mark.parametrize("size", [1, 2, 5, 8])
def test_the_solver_agrees_with_the_exact_one(size):
    torch.manual_seed(size)
    rows, right = torch.randn(6, 40, size), torch.randn(6, size, 1)
    right[0] = 0
    matrix = rows.mT @ rows / 40 + 0.02 * torch.eye(size)
    np.testing.assert_allclose(_solve(matrix, right), torch.linalg.solve(matrix, right), atol=1e-4)


@pytest.mark.parametrize(("season", "week", "horizon"), [(24, 168, 30), (7, 0, 3), (1, 0, 4)])
def test_each_window_shows_its_own_effect_of_a_covariate(season, week, horizon):
    torch.manual_seed(0)
    layout = Layout(horizon, 48, season, week, 48, (0, 0, 0), 0, 2, InputSettings())
    steps, effects = layout.context + horizon, torch.tensor([2.0, -1.0, 0.0])[:, None]
    known = torch.randn(3, steps, 2)
    target = torch.sin(2 * torch.pi * torch.arange(steps) / season) + effects * known[..., 0]
    history = known[:, :-horizon][:, -layout.covariate_context :]
    batch = Batch(target[:, :-horizon], history, known[:, -horizon:], torch.zeros(3, horizon, 3))
    guesses, doubts = analogues(batch, layout)
    np.testing.assert_allclose(guesses[0], target[:, -horizon:], atol=0.25)
    assert all(part.isfinite().all() for part in (*guesses, *doubts))
