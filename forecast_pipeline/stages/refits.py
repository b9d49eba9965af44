"""The trainings of a backtest. Each one's forecasts are kept, so that it continues where it stopped."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.forecasters.base import Forecaster, forecast_all
from forecast_pipeline.forecasters.network import Diverged
from forecast_pipeline.models.training import Training
from forecast_pipeline.progress import Progress
from forecast_pipeline.schema import part
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.workers import workers_for
from forecast_pipeline.series.refits import Refit
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint
from forecast_pipeline.serving.fitting import fit_all
from forecast_pipeline.stages.results import read_forecasts, write_forecasts
from forecast_pipeline.stages.step import Step
from forecast_pipeline.storage import checksums, files
from forecast_pipeline.storage.artifacts import CODE_VERSIONS, Artifact

FEWEST = 2  # trainings, whatever the time limit: the rehearsal and one refit. Each run also adds one.


@dataclass(frozen=True)
class Refits:
    step: Step
    blueprint: Blueprint
    baselines: Mapping[str, Forecaster]
    windows: Windows
    folder: Path  # of this champion alone

    def forecasts(self, plan: Sequence[Refit], deadline: float) -> list[dict[str, Forecasts]]:
        """Of the members and the baselines, for as much of the plan as time allows."""
        places, seconds = [self._place(refit) for refit in plan], [0.0]
        found: list[dict[str, Forecasts]] = []
        for refit, place in zip(plan, places, strict=True):
            if not checksums.is_whole(place.path / checksums.NAME):
                files.remove(place.path)
                if len(found) >= FEWEST and len(seconds) > 1 and time.time() + seconds[-1] > deadline:
                    return found
                left = sum(not later.path.exists() for later in places) * seconds[-1]
                self._report(len(found), len(plan), max(0.0, min(left, deadline - time.time())))
                started = time.time()
                self._train(refit, place.path)
                seconds.append(time.time() - started)
            stored = read_forecasts(place, "test")
            # In a panel, rows that arrive for one series move the row numbers of the next.
            found.append({name: replace(own, origins=refit.origins) for name, own in stored.items()})
        self._report(len(plan), len(plan))
        for unused in set(self.folder.iterdir()) - {place.path for place in places}:
            files.remove(unused)
        return found

    def _report(self, done: int, total: int, left: float | None = None) -> None:
        """The rehearsal is no refit."""
        label = f"{self.step.dataset.name} backtest"
        progress = Progress(label, done - 1, total - 1, seconds_left=left, counting="refit")
        self.step.run.report(progress if done else Progress(f"{label}: calibrating the first intervals"))

    def _place(self, refit: Refit) -> Artifact:
        """Named by all rows up to its last forecast, so that rows which arrive later cost no training."""
        windows, origins = self.windows, refit.origins
        known = windows.times <= windows.times[windows.leads(origins)].max()
        rows = {
            name: values[known]
            for name, values in vars(replace(windows, compared=None)).items()
            if isinstance(values, np.ndarray) and len(values) == len(known)
        }
        asked = windows.ids, windows.series_of(origins), windows.times[origins]
        return Artifact(self.folder, "", fingerprint(CODE_VERSIONS, rows, refit.until, asked), {})

    def _train(self, refit: Refit, path: Path) -> None:
        windows, members = self.windows, self.blueprint.forecasters
        training = Training.fit(windows, windows.rows_after(refit.until), self.blueprint.penalties)[0]
        wanted = {**self.baselines, **members}
        predictors = fit_all(wanted, training, workers_for(part(self.step.dataset.settings, ComputeSettings)))
        if len(predictors) < len(wanted):
            raise Diverged
        found = forecast_all(predictors, training.anchor, windows, refit.origins)
        for name in members:
            if not found[name].finite.any():
                raise UserError(f"The champion's member {name} is missing its weights, or gave no numbers.")
        with files.atomic(path) as temporary:
            temporary.mkdir()
            write_forecasts(temporary, "test", {n: Forecasts(refit.origins, own) for n, own in found.items()})
            checksums.seal(temporary)
