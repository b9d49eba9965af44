"""`backtest`: the champion, retrained through history and scored on what it would have issued."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from forecast_pipeline.errors import Damaged
from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.compared import compared_notes
from forecast_pipeline.evaluation.metrics import error_unit
from forecast_pipeline.evaluation.own_limits import Limits
from forecast_pipeline.evaluation.periods import period_table
from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.report.backtest_findings import Replayed, calendar_division
from forecast_pipeline.schema import part
from forecast_pipeline.series.fallback import assumes_perfect_weather
from forecast_pipeline.series.learnt import deviations
from forecast_pipeline.series.origins import Origins
from forecast_pipeline.series.refits import Timeline
from forecast_pipeline.series.settings import target_name
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint
from forecast_pipeline.serving.calibration import Units
from forecast_pipeline.settings.backtest import BacktestSettings
from forecast_pipeline.stages.backtest_plan import Plan, ranked
from forecast_pipeline.stages.champion import Scoring
from forecast_pipeline.stages.deployment import current_windows
from forecast_pipeline.stages.forecast import output_of
from forecast_pipeline.stages.refits import Refits
from forecast_pipeline.stages.report_inputs import names_of
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import files, records
from forecast_pipeline.storage.artifacts import Artifact, Summary

PREDICTIONS, UNFINISHED = "backtest_predictions.parquet", "unfinished.json"


def backtest(step: Step) -> Artifact:
    dataset, settings, champion = step.dataset, step.dataset.settings, step.upstream["champion"]
    deadline, blueprint = step.run.deadline_for(settings), champion.read("blueprint", Blueprint)
    blueprint = replace(
        blueprint,
        reading=replace(blueprint.reading, compare_with=settings.compare_with),
        output=output_of(dataset, blueprint),
        exported=(),
    )
    cache = dataset.trial_cache(champion.fingerprint).folder / "backtest"
    # Rows that arrive meanwhile would move every refit, and a backtest with a time limit would never end.
    try:
        end = records.read_json(cache / UNFINISHED)["end"]
    except Damaged:  # or absent
        end = None

    def make(folder: Path) -> Summary:
        windows = current_windows(dataset, step.upstream["clean_series"], blueprint)
        plan = Plan.of(step, blueprint, Timeline.of(windows), end)
        files.write_text(cache / UNFINISHED, records.to_json({"end": plan.end}))
        forecasts = Refits(step, blueprint, plan.baselines, windows, cache).forecasts(
            [plan.rehearsal, *plan.refits], deadline
        )
        return _store(step, blueprint, plan, forecasts, folder)

    inputs = (
        [own.fingerprint for own in step.upstream.values()],
        blueprint.output,
        part(settings, BacktestSettings),
    )
    timing = settings.retrain_cron, settings.schedule_timezone, settings.test_stride, end
    artifact = step.build([inputs, timing], make)
    with FileLock(dataset.output / ".backtest.lock"):
        files.copy(artifact.path / PREDICTIONS, dataset.output / PREDICTIONS)
        for name in ("metrics", "periods"):
            files.write_csv(
                pd.read_parquet(artifact.path / f"{name}.parquet"), dataset.output / f"backtest_{name}.csv"
            )
    return artifact


@dataclass(frozen=True)
class Replay(Task):
    """A backtest as a task to score. Its rehearsal takes the place of validation."""

    plan: Plan
    output: OutputSettings

    @cached_property
    def windows(self) -> Windows:
        """No error of the rehearsal counts before it is known."""
        windows = self.plan.timeline.windows
        return replace(windows, border=windows.rows_after(self.plan.refits[0].until))

    @cached_property
    def origins(self) -> Origins:
        stops, valid = self.windows.rows_after(self.plan.refits[0].until), self.plan.rehearsal.origins
        test = np.sort(np.concatenate([refit.origins for refit in self.plan.refits]))
        return Origins(stops[None], stops, valid, np.zeros_like(valid), test)

    @cached_property
    def units(self) -> Units:
        return Units(self.windows.ids, deviations(self.windows, self.origins.reference_stops(self.windows)))

    def limits(self, origins: np.ndarray) -> Limits:
        return Limits.at(self.windows, origins, self.output)


def _store(
    step: Step, blueprint: Blueprint, plan: Plan, forecasts: list[dict[str, Forecasts]], folder: Path
) -> Summary:
    champion, (rehearsed, *replayed) = step.upstream["champion"], forecasts
    task, timeline = Replay(step.dataset, champion, plan, blueprint.output), plan.timeline
    tested = {name: Forecasts.joined([own[name] for own in replayed]) for name in rehearsed}
    alone = [name for name in ranked(champion) if name in tested and tested[name].forecast.finite.all()]
    scoring, windows = Scoring(task, blueprint, rehearsed, tested), task.windows
    (scratch := folder / "scoring").mkdir()
    summary = scoring.store(scratch, dict.fromkeys(alone, 0.0))
    predictions = pd.read_parquet(scratch / "test_predictions.parquet")
    metrics = pd.read_parquet(scratch / "metrics.parquet").drop(columns="seconds")
    (scratch / "series_metrics.parquet").rename(folder / "series_metrics.parquet")
    files.remove(scratch)

    unit, done = error_unit(task.units.unit), plan.refits[: len(replayed)]
    scored = Backtest(windows, scoring.origins, unit, lambda name: predictions[name].to_numpy())
    row, lead = np.nonzero(scored.counted)
    origins, untils = scoring.origins[row], np.array([refit.until for refit in done])
    own = np.searchsorted(untils, windows.times[origins - 1], side="right") - 1
    predictions["trained_until"] = timeline.stamps(untils[own])
    chose = pd.Series(windows.times[origins + lead] <= plan.chosen_until)
    periods = period_table(predictions, list(metrics["model"]), windows, unit, chose)
    perfect = assumes_perfect_weather(windows, scoring.origins)
    # The tables travel without the notes, so they carry the two that matter most.
    labels = {"perfect_weather": True} if perfect else {}
    metrics = metrics.assign(chose_champion=chose.any(), **labels)
    predictions.to_parquet(folder / PREDICTIONS, index=False)
    metrics.to_parquet(folder / "metrics.parquet", index=False)
    periods.assign(**labels).to_parquet(folder / "periods.parquet", index=False)

    weights = [member.name for member in blueprint.members if member.weight]
    said = Replayed(
        scored=scored,
        metrics=metrics,
        periods=periods,
        names=names_of(champion),
        sole_member=weights[0] if len(weights) == 1 else None,
        compared=[name for name, scores in summary["compared"].items() if scores],
        start=str(predictions["ds"].min()),
        end=str(predictions["ds"].max()),
        chosen_until=timeline.text(timeline.by(plan.chosen_until)),
        chose=chose.to_numpy(),
        stops_early=plan.end < timeline.times[-1],
        refits=len(done),
        planned=len(plan.refits),
        asked=step.dataset.settings.backtest_refits,
        due=plan.due,
        sampled=len(task.origins.test) / plan.issues,
        perfect_weather=perfect,
        started_trained=bool(blueprint.starts_from),
    )
    return summary | {
        "findings": said.findings(),
        "notes": [*said.notes(), *compared_notes(summary)],
        "target": str(target_name(blueprint.reading.target)),
        "rival": said.rival,
        "by": calendar_division(periods),
        "refits": said.refits,
        "planned_refits": said.planned,
        "start": said.start,
        "end": said.end,
        "rows": len(predictions),
        "complete": said.refits == said.planned,
    }
