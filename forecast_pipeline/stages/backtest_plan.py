"""What a backtest trains and forecasts, from the dataset's settings and the tune of its champion."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast_pipeline import forecasters
from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.periods import RIVALS
from forecast_pipeline.forecasters.base import Forecaster
from forecast_pipeline.series.origins import MOST_TEST_VALUES, USUAL_VALUES, affordable
from forecast_pipeline.series.refits import (
    Refit,
    Timeline,
    plan_refits,
    rehearsal,
    replayed_origins,
    scheduled,
)
from forecast_pipeline.serving.blueprint import Blueprint
from forecast_pipeline.settings.backtest import SCHEDULE
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage.artifacts import Artifact

SECONDS, FEWEST_ORIGINS = 120.0, 200  # rough CPU seconds of forecasting, which only a costly member reaches
REHEARSED = 0.25  # origins before the start, as a share of the most after it


@dataclass(frozen=True)
class Plan:
    timeline: Timeline
    chosen_until: int  # the time of the last row that the tune learnt from or chose by
    end: int
    baselines: dict[str, Forecaster]
    rehearsal: Refit
    refits: list[Refit]
    due: int | None  # the trainings that the schedule would have made, if there is one
    issues: int  # the forecasts that operation would have made

    @classmethod
    def of(cls, step: Step, blueprint: Blueprint, timeline: Timeline, end: int | None) -> "Plan":
        """`end` is that of an unfinished backtest."""
        settings, windows = step.dataset.settings, timeline.windows
        count, start = settings.backtest_refits, settings.backtest_start
        cron = settings.retrain_cron if windows.frequency else ""
        if count == SCHEDULE and not cron:
            raise UserError("To follow the schedule, a backtest needs `retrain_cron` and a time column.")
        trained, chosen = _tuned_until(Task(step.dataset, step.upstream["champion"].source("windows")))
        until, last = (
            timeline.before(start) if start else timeline.by(chosen),
            int(timeline.times[-1]),
        )
        end = timeline.by(end) if end is not None and end > until else last

        entered = {*forecasters.BASELINES, *ranked(step.upstream["champion"])}
        baselines = {name: forecasters.named(name)() for name in RIVALS if name in entered}
        cost = sum(own.cost(windows) for own in (baselines | blueprint.forecasters).values()) or 1e-9
        most = int(min(USUAL_VALUES // windows.layout.horizon, max(FEWEST_ORIGINS, SECONDS / cost)))
        issues = replayed_origins(timeline, until, end, settings.test_stride or 1)
        origins = issues if settings.test_stride else affordable(windows, issues, most, every_series=True)
        if len(origins) * windows.layout.horizon > MOST_TEST_VALUES:
            raise UserError(
                f"The backtest is past the limit of {MOST_TEST_VALUES:,} values. Raise `test_stride`."
            )
        learns = any(member.forecaster == forecasters.NETWORK for member in blueprint.members)
        share = np.divide(*np.searchsorted(timeline.times, [trained, chosen], side="right").clip(1))
        first = rehearsal(timeline, until, share, learns, int(REHEARSED * most))
        due = scheduled(timeline, origins, until, cron, settings.schedule_timezone)
        refits = plan_refits(windows, origins, until, due, count if isinstance(count, int) else len(due))
        return cls(timeline, chosen, end, baselines, first, refits, len(due) if cron else None, len(issues))


def ranked(champion: Artifact) -> list[str]:
    """The models of its leaderboard."""
    return list(pd.read_parquet(champion.path / "metrics.parquet")["model"])


def _tuned_until(task: Task) -> tuple[int, int]:
    """The times at which a tune's training rows and its validation rows end."""
    windows, origins = task.windows, task.origins
    trained, chosen = (
        int(windows.times[stops[stops > windows.first] - 1].max())
        for stops in (origins.fold_stops[0], origins.refit_stops)
    )
    return trained, chosen
