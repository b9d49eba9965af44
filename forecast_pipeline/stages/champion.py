"""`champion`: chosen on validation forecasts alone, then scored on the test rows beside every other model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from forecast_pipeline import forecasters
from forecast_pipeline.evaluation.blend import FALLBACKS, Blend, Member, blend
from forecast_pipeline.evaluation.compared import against_champion, compared_forecasts
from forecast_pipeline.evaluation.diagnostics import intervals_by_calendar
from forecast_pipeline.evaluation.metrics import DECILES, coverage, measure, pinball_losses
from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.evaluation.tables import leaderboard, prediction_table, series_table
from forecast_pipeline.schema import changed, part
from forecast_pipeline.serving.blueprint import Blueprint
from forecast_pipeline.serving.calibration import Calibration
from forecast_pipeline.stages.data import Provenance
from forecast_pipeline.stages.entrance import Entrance
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import Artifact, Summary

ENOUGH_VALUES = 30  # at a time of day, for its coverage to say something


def champion(step: Step) -> Artifact:
    entrance, settings = Entrance.of(step), step.dataset.settings
    task, output = Task(step.dataset, entrance.base.source("windows")), part(settings, OutputSettings)

    def make(folder: Path) -> Summary:
        entered, valid, test = entrance.forecasts()
        if task.origins.scarce:
            entered = [member for member in entered if member.forecaster not in forecasters.LEARNERS]
        selection, windows = task.selection(valid), task.windows
        members = selection.members(entered, settings.ensemble)
        (fallback,) = selection.members(
            [member for member in entered if member.name in FALLBACKS], blend=False
        )
        exportable = [member for member in entered if forecasters.named(member.forecaster).exportable]
        whole = {member.name for member in members} <= {member.name for member in exportable}
        chosen_by = windows.leads(task.origins.valid)
        stops = task.origins.refit_stops[windows.series_of(task.origins.valid)]
        blueprint = Blueprint(
            reading=replace(task.artifact.read("origin", Provenance).reading, compare_with=()),
            frequency=windows.frequency,
            layout=windows.layout,
            members=members,
            penalties=task.penalties,
            fallback=fallback.name,
            output=output,
            chosen_until=int(windows.times[np.minimum(chosen_by, stops[:, None] - 1)].max()),
            complete=bool(entrance.searches or task.origins.scarce)
            and all(own.summary["complete"] for own, _ in entrance.searches.values()),
            settings=changed(settings),
            exported=() if whole else selection.members(exportable, settings.ensemble),
        )
        records.write(folder, "blueprint", blueprint)
        broken = {
            name: "Its forecasts were not all finite."
            for name in test
            if not test[name].forecast.finite.all()
        }
        seconds = {name: own for name, own in entrance.seconds.items() if name in test and name not in broken}
        return {
            "optimizers": list(entrance.searches),
            "left_out": entrance.left_out | broken,
            "failed": entrance.failed,
            "weights": {member.name: member.weight for member in members if member.weight},
            "spreads": {member.name: member.spread for member in members if member.spread},
            "fallback": fallback.name,
        } | Scoring(task, blueprint, valid, test).store(folder, seconds)

    sources = [task.artifact, *entrance.artifacts]
    return step.build(
        [[own.fingerprint for own in sources], entrance.left_out, output, settings.ensemble], make, sources
    )


@dataclass(frozen=True)
class Scoring:
    """Every model is blended and calibrated as a deployed one is, and scored on the origins of all."""

    task: Task
    blueprint: Blueprint
    valid: dict[str, Forecasts]
    test: dict[str, Forecasts]

    @cached_property
    def origins(self) -> np.ndarray:
        return min((own.origins for own in self.test.values()), key=len)

    def store(self, folder: Path, seconds: dict[str, float]) -> Summary:
        """`seconds` names the single models of the leaderboard."""
        windows, origins, blueprint = self.task.windows, self.origins, self.blueprint
        truth, limits = self.task.truth(origins), self.task.limits(origins)
        blends = {"champion": blueprint.members} | (
            {"exported": blueprint.exported} if blueprint.exported else {}
        )
        alone = {name: (Member(name, name, weight=1.0, spread=1.0),) for name in seconds}
        points, rows, ends = {}, [], blueprint.output.probabilities
        for name, members in (blends | alone).items():
            tested, calibration = self._blend(members, self.test, origins), self._calibration(members)
            points[name] = limits.points(self.test[name].at(origins)) if name in alone else tested.point
            deciles = calibration.quantiles(windows, origins, tested, np.array(DECILES))
            by_time = intervals_by_calendar(windows, origins, truth, deciles)
            scores = measure(points[name], truth) | {
                "pinball": float(np.nanmean(pinball_losses(deciles, truth))),
                "coverage_80": coverage(deciles[..., 0], deciles[..., -1], truth.actual),
                "lowest_coverage_80": float(by_time["coverage_80"][by_time["values"] >= ENOUGH_VALUES].min()),
            }
            # A blend needs every model to have competed.
            rows.append({"model": name, **scores, "seconds": seconds.get(name, sum(seconds.values()))})
            if name == "champion":
                calibration.after(windows, origins, tested).save(folder)
                by_time.to_parquet(folder / "intervals.parquet")
                quantiles = calibration.quantiles(windows, origins, tested, np.array([*ends.values()]))
                columns = {
                    f"champion-{end.replace('_', '-')}": quantiles[..., i] for i, end in enumerate(ends)
                }
                own_scores = scores
        compared = {}
        for name, own in compared_forecasts(windows, origins).items():
            compared[name] = found = against_champion(windows, origins, truth, own, points["champion"])
            if found:
                points[name] = own
                rows.append({"model": name, **found})
        records.write_arrays(folder / "origins.safetensors", {"test": origins})
        prediction_table(windows, origins, points | columns).to_parquet(
            folder / "test_predictions.parquet", index=False
        )
        leaderboard(rows).to_parquet(folder / "metrics.parquet", index=False)
        series_table(points, truth, windows.ids).to_parquet(folder / "series_metrics.parquet", index=False)
        return {
            "metrics": {name: None if value != value else value for name, value in own_scores.items()},
            "compared": compared,
            "coverage": {
                f"{level:g}": coverage(
                    columns[f"champion-lo-{level:g}"], columns[f"champion-hi-{level:g}"], truth.actual
                )
                for level in blueprint.output.all_levels
            },
        }

    def _calibration(self, members: Sequence[Member]) -> Calibration:
        windows = self.task.windows
        origins = min((self.valid[member.name].origins for member in members), key=len)
        blank = Calibration.blank(self.task.units, windows.layout.horizon)
        return blank.after(windows, origins, self._blend(members, self.valid, origins))

    def _blend(self, members: Sequence[Member], block: dict[str, Forecasts], origins: np.ndarray) -> Blend:
        forecasts = {
            name: block[name].at(origins) for name in (*FALLBACKS, *(member.name for member in members))
        }
        return blend(
            members, self.blueprint.fallback, forecasts, self.task.windows, origins, self.task.limits(origins)
        )
