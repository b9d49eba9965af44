"""What the trees and the network's head know about one lead of one window."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from forecast_pipeline.models.analogues import ANALOGUES, analogues
from forecast_pipeline.models.batches import Batch
from forecast_pipeline.models.features import GUIDES, course, cycles_ago, harmonics, weekday
from forecast_pipeline.series.layout import PROFILE_CYCLES, Layout

SEASONS = 7
SHORTEST_SPAN = 8
BEFORE, AFTER = 6, 3  # a covariate's neighbouring steps


class Leads(NamedTuple):
    """A model of these forecasts `(target - base) / unit`."""

    features: Tensor  # (batch, horizon, features)
    base: Tensor  # (batch, horizon)
    unit: Tensor  # (batch, horizon)


def lead_features(batch: Batch, guides: Tensor, base: Tensor, layout: Layout) -> Tensor:
    """(batch, horizon, features). Values of the target are given as their distance from `base`."""
    target, season, span = batch.target, layout.season, max(layout.season, SHORTEST_SPAN)
    last, recent, steps = target[:, -1:], target[:, -span:], target[:, -span - 1 :].diff(dim=1)
    values = [last, guides[..., 0], guides[..., 1], recent.amax(1, True), recent.amin(1, True)]
    values += [_mean(target, count) for count in (3, max(4, season // 4), span, max(layout.cycle, 2 * span))]
    changes = [
        steps[:, -1:],
        steps[:, -2:-1],
        steps[:, -3:-2],
        _mean(steps.abs(), 4),
        _mean(steps.abs(), span),
    ]
    changes.append(recent.std(1, keepdim=True))
    for period, count in ((season, SEASONS), (layout.week, PROFILE_CYCLES)):
        if period:
            same_time, off = _same_time(target, period, count, layout)
            values, changes = values + same_time, changes + off
    lead = torch.arange(1, layout.horizon + 1).float()[None]
    columns = [
        *(value - base for value in values),
        *changes,
        base,
        last,
        (lead / layout.horizon).sqrt(),
        1 / lead,
    ]
    numbers = torch.stack([column.expand_as(base) for column in columns], dim=2)
    others = [*_calendar(batch.clock, layout), *_covariates(batch, layout)]
    if layout.future:
        guesses, doubts = analogues(batch, layout)
        others.append(
            torch.stack([c.expand_as(base) for c in (*(g - base for g in guesses), *doubts)], dim=2)
        )
    return torch.cat([numbers, *(part.expand(-1, layout.horizon, -1) for part in others)], dim=2)


@cache
def feature_count(layout: Layout) -> int:
    guides = torch.zeros(1, layout.horizon, GUIDES)
    return lead_features(Batch.blank(layout), guides, guides[..., 0], layout).shape[2]


def head_feature_count(layout: Layout) -> int:
    """The analogues come last and are for the trees alone: a head leans on them, and learns less."""
    return feature_count(layout) - (ANALOGUES if layout.future else 0)


def _mean(values: Tensor, steps: int) -> Tensor:
    return values[:, -steps:].mean(dim=1, keepdim=True)


def _same_time(target: Tensor, period: int, count: int, layout: Layout) -> tuple[list[Tensor], list[Tensor]]:
    """Each lead's values in earlier periods, and how far the last season was off its own."""
    season = layout.season
    # (batch, season + horizon, count)
    earlier = torch.stack([course(target, period, k, layout) for k in range(1, count + 1)], dim=2)
    ordered = earlier.sort(dim=2).values
    median = (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
    off, off_previous = (target[:, -season:] - usual[:, :season] for usual in (median, earlier[..., 0]))
    values = [
        earlier[..., 0],
        earlier[..., 1],
        ordered[..., 0],
        ordered[..., -1],
        earlier.mean(dim=2),
        median,
    ]
    values = [value[:, season:] for value in (*values, median + off[:, -1:])]
    changes = [earlier[:, season:].std(dim=2), median[:, season - 1 :].diff(dim=1)]
    changes.append(cycles_ago(off, season, layout.horizon))
    for misses in (off, off_previous):
        changes += [_mean(misses, steps) for steps in (1, max(2, season // 8), season)]
        changes.append(_mean(misses.abs(), season))
    return values, changes


def _calendar(clock: Tensor, layout: Layout) -> list[Tensor]:
    day, week, year = layout.harmonics
    features = [harmonics(clock, (min(day, 3), 0, min(year, 2)))]
    if day:
        features += [clock[..., :1], harmonics(clock[:, :1], (1, 0, 0))]
    if week:
        days = weekday(clock)
        features += [(days == torch.arange(7)).float(), (days[:, :1] >= 5).float()]
    return features


def _covariates(batch: Batch, layout: Layout) -> list[Tensor]:
    """Each at the cutoff. One known in advance also at the lead, around it, and in earlier periods."""
    horizon, history = layout.horizon, batch.covariates
    past, features = history[..., : layout.past], [history[:, -1:]]
    features += [past[:, -1:] - _mean(past, steps) for steps in (4, layout.season)]
    if layout.future:
        ahead, known = batch.ahead, history[..., layout.past :]
        before = known[:, torch.arange(-BEFORE, 0).clamp(min=-known.shape[1])]
        line = torch.cat([before, ahead, ahead[:, -1:].expand(-1, AFTER, -1)], dim=1)
        shifted = [line[:, shift : shift + horizon] for shift in range(BEFORE + AFTER + 1)]
        features += [ahead, torch.stack(shifted[: BEFORE + 1]).mean(0), torch.stack(shifted[AFTER:]).mean(0)]
        others = [shifted[BEFORE - 1], shifted[BEFORE + 1], known[:, -1:]]
        for period in (layout.season, layout.cycle):
            others += [cycles_ago(known, period, horizon), _mean(known, period)]
        features += [ahead - other for other in others]
    return features
