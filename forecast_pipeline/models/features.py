"""What the two linear models regress on. All are differences, so a shift of level changes nothing."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from forecast_pipeline.models.batches import Batch
from forecast_pipeline.series.layout import PROFILE_CYCLES, Layout

GUIDES = 4  # the baselines' forecasts that a network is given; see `Anchor.guides`
MOST_CROSSED = 64  # pairs of a static and a future column


class Features(NamedTuple):
    shared: Tensor  # (batch, features): the same for every lead
    per_lead: Tensor  # (batch, horizon, features)


def harmonics(clock: Tensor, counts: tuple[int, int, int]) -> Tensor:
    """(..., 3) phases become (..., 2 * sum(counts)) sines and cosines."""
    turns = [
        clock[..., i, None] * torch.arange(1, n + 1, device=clock.device) for i, n in enumerate(counts) if n
    ]
    angles = 2 * math.pi * torch.cat([*turns, clock[..., :0]], dim=-1)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def weekday(clock: Tensor) -> Tensor:
    """(..., 1), from 0 on Monday. The nudge keeps a midnight that was rounded down on its own day."""
    return (7 * clock[..., 1:2] + 1e-4).floor().long()


def cycles_ago(history: Tensor, period: int, horizon: int, cycles: int = 1) -> Tensor:
    """For each lead, the value `cycles` periods before it; further back if that is not yet known."""
    return history[:, history.shape[1] - cycles * period + torch.arange(horizon) % period]


def repeated(batch: Batch, period: int, horizon: int) -> Tensor:
    """The last `period` steps again: persistence for a period of 1. A filter would only handicap it."""
    return cycles_ago(batch.target if batch.unfiltered is None else batch.unfiltered, period, horizon)


def course(history: Tensor, period: int, cycles: int, layout: Layout) -> Tensor:
    """(batch, season + horizon): the last season and the horizon as they were `cycles` periods before."""
    past = history[:, -layout.season - cycles * period : -cycles * period]
    return torch.cat([past, cycles_ago(history, period, layout.horizon, cycles)], dim=1)


def lag_features(batch: Batch, layout: Layout) -> Features:
    """Centred lags, oldest first, then the calendar, and recent movements crossed with the time of day."""
    target, season = batch.target, layout.season
    last = target[:, -1:]
    level = target[:, -max(season, min(layout.lags, 8)) :].mean(dim=1, keepdim=True)
    back = [1, 2, season // 4 + 1, season]
    movements = torch.cat([last - level, *(last - target[:, -1 - steps, None] for steps in back)], dim=1)
    daily = harmonics(batch.clock[:, 0], (min(layout.harmonics[0], 3), 0, 0))
    shared = [
        target[:, -layout.lags :] - level,
        harmonics(batch.clock[:, 0], layout.harmonics),
        (movements[:, :, None] * daily[:, None]).flatten(1),
    ]
    periods = [period for period in (season, layout.week) if period > 1]
    per_lead = [cycles_ago(target, period, layout.horizon) - last for period in periods]
    return _with_covariates(shared, per_lead, batch, layout)


def profile_features(batch: Batch, layout: Layout) -> Features:
    """Typical courses of the coming steps from earlier cycles, and how far the last season was off each."""
    target, season = batch.target, layout.season
    last, recent = target[:, -1:], target[:, -season:]

    def courses(period: int, count: int) -> Tensor:
        return torch.stack([course(target, period, k, layout) for k in range(1, count + 1)])

    cycles = courses(layout.cycle, PROFILE_CYCLES)
    seasons = courses(season, 7 if layout.week else 2)
    # Without the highest and the lowest, one holiday or outage among the cycles leaves no trace.
    trimmed = (cycles.sum(0) - cycles.amax(0) - cycles.amin(0)) / (PROFILE_CYCLES - 2)
    profiles = [trimmed, cycles.mean(0), seasons.mean(0), seasons[0]]
    shared = [target[:, -3:-1] - last, recent.mean(dim=1, keepdim=True) - last]
    for profile in profiles:
        off = recent - profile[:, :season]
        shared += [off[:, -steps:].mean(dim=1, keepdim=True) for steps in (1, max(2, season // 8), season)]
    return _with_covariates(shared, [profile[:, season:] - last for profile in profiles], batch, layout)


def first_guess(batch: Batch, layout: Layout) -> Tensor:
    """What the regressions start from: the last value, and on a holiday a Sunday in place of the weekday.

    So a holiday is allowed for even where the training rows hold none to learn from.
    """
    last = batch.target[:, -1:]
    if not (layout.inputs.holidays and layout.week == 7 * layout.season):
        return last
    return last + (batch.ahead[..., -1] > 0.5) * _toward_sunday(batch, layout)


def _toward_sunday(batch: Batch, layout: Layout) -> Tensor:
    """(batch, horizon): how Sundays differ from each lead's own weekday, as far as recent weeks agree."""
    weeks = batch.target[:, -PROFILE_CYCLES * layout.week :].unflatten(1, (PROFILE_CYCLES, -1))
    days_to_sunday = 6 - weekday(batch.clock)[..., 0]
    own = torch.arange(layout.horizon) % layout.week
    sundays = ((own + layout.season * days_to_sunday) % layout.week)[:, None].expand(-1, PROFILE_CYCLES, -1)
    differences = weeks.gather(2, sundays) - weeks[:, :, own]  # (batch, weeks, horizon)
    mean = differences.mean(dim=1)
    return mean**3 / (differences.square().mean(dim=1) + 1e-9)


def _with_covariates(shared: list[Tensor], per_lead: list[Tensor], batch: Batch, layout: Layout) -> Features:
    leads = [feature[..., None] for feature in per_lead]
    if layout.past + layout.future:
        history, season = batch.covariates[:, -layout.warmup :], layout.season
        shared = shared + [
            history[:, -steps:].mean(dim=1) for steps in (1, 2, max(3, season // 4), max(4, season))
        ]
        if layout.future:
            before = cycles_ago(history[:, :, layout.past :], season, layout.horizon)
            # Squares let load rise both in the cold and in the heat.
            squares = batch.ahead.clamp(-3, 3) ** 2 - before.clamp(-3, 3) ** 2
            leads += [batch.ahead, before, squares]
            if 0 < layout.static * layout.future <= MOST_CROSSED:
                # So that rain can empty the beach and fill the mall.
                static = history[:, -1:, None, layout.past - layout.static : layout.past]
                leads += [(values[..., None] * static).flatten(2) for values in (batch.ahead, before)]
            shared.append(batch.ahead.mean(dim=1))
            if layout.inputs.holidays and layout.week == 7 * layout.season:
                flags = torch.stack([batch.ahead[..., -1], before[..., -1]], dim=2) > 0.5
                leads.append(flags * _toward_sunday(batch, layout)[..., None])
    return Features(torch.cat(shared, dim=1), torch.cat([*leads, batch.ahead[:, :, :0]], dim=2))
