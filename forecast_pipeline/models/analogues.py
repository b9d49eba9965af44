"""What the last few seasons say about the coming covariates, whatever the training rows said."""

import torch
from torch import Tensor

from forecast_pipeline.models.batches import Batch
from forecast_pipeline.models.features import course, cycles_ago, weekday
from forecast_pipeline.series.layout import Layout

RIDGE, MOST_STEPS = 0.02, 8
ANALOGUES = 11  # the guesses and the doubts together


def analogues(batch: Batch, layout: Layout) -> tuple[list[Tensor], list[Tensor]]:
    """Guesses of each lead, and how far they can be off. All are (batch, horizon) or (batch, 1)."""
    season, horizon, count = layout.season, layout.horizon, layout.analogues
    known, ages = batch.covariates[..., layout.past :], torch.arange(1, count + 1)
    earlier = torch.stack([course(batch.target, season, k, layout) for k in range(1, count + 1)], dim=2)
    then = torch.stack([cycles_ago(known, season, horizon, k) for k in range(1, count + 1)], dim=2)
    off, values = batch.target[:, -season:, None] - earlier[:, :season], earlier[:, season:]

    recent = torch.linspace(-2, 0, season).softmax(dim=0)[:, None]
    by_course = (recent * off.square()).sum(dim=1, keepdim=True)
    by_course = by_course / (by_course.mean(dim=2, keepdim=True) + 1e-6)
    by_covariates = (then - batch.ahead[:, :, None]).square()
    by_covariates = (by_covariates / (by_covariates.mean(dim=(1, 2), keepdim=True) + RIDGE)).mean(dim=3)
    by_day = torch.zeros(horizon, count)
    if layout.week == 7 * season:
        today = weekday(batch.clock)
        days = (today + 7 * horizon * count - ages - (torch.arange(horizon) // season)[:, None]) % 7
        by_day = 3 * ((days >= 5) != (today >= 5)).float() + 0.5 * (days != today).float()

    guesses, doubts = _regressed(batch.target, known, batch.ahead, layout)
    for distance in (3 * by_course + by_day, 4 * by_covariates + by_day / 2):
        weights = (-distance - ages / 14).softmax(dim=2)
        guess = (weights * values).sum(dim=2)
        guesses += [guess, guess + (weights * off[:, -1:]).sum(dim=2)]
        doubts.append((weights * (values - guess[..., None]).square()).sum(dim=2).sqrt())
    return guesses, doubts


def _regressed(
    target: Tensor, known: Tensor, ahead: Tensor, layout: Layout
) -> tuple[list[Tensor], list[Tensor]]:
    """Each window's own ridge regression, of departures from the usual season on those of the covariates."""
    season, count = layout.season, layout.analogues
    rows = torch.cat([target[:, -count * season :, None], known[:, -count * season :]], dim=2)
    rows = rows.unflatten(1, (count, season))
    weights = (torch.arange(count) / 10).softmax(dim=0)[:, None, None]
    usual = (weights * rows).sum(dim=1)
    departures = rows - usual[:, None]
    products = (weights * departures).flatten(1, 2).mT @ departures.flatten(1, 2) / season
    effects = _solve(products[:, 1:, 1:] + RIDGE * torch.eye(layout.future), products[:, 1:, :1])
    coming = cycles_ago(usual, season, layout.horizon)
    guess = coming[..., 0] + ((ahead - coming[..., 1:]) @ effects)[..., 0]
    missed = departures[:, -1, :, 0] - (departures[:, -1, :, 1:] @ effects)[..., 0]
    last, mean = missed[:, -1:], missed.mean(dim=1, keepdim=True)
    return [guess, guess + last, guess + mean], [last, cycles_ago(missed, season, layout.horizon)]


def _solve(matrix: Tensor, right: Tensor) -> Tensor:
    """By conjugate gradients, since ONNX has no linear solver. Exact for up to MOST_STEPS unknowns."""
    matrix, right = matrix.double(), right.double()
    solution, direction, left = torch.zeros_like(right), right, right.mT @ right
    for _ in range(min(matrix.shape[2], MOST_STEPS)):
        change = matrix @ direction
        step = left / (direction.mT @ change + 1e-20)
        solution, right = solution + step * direction, right - step * change
        before, left = left, right.mT @ right
        direction = right + left / (before + 1e-20) * direction
    return solution.float()
