"""A dataset's windows with what every later stage derives from them: truths, trainings and forecasts."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.metrics import Truth, error_unit, measure, naive_errors
from forecast_pipeline.evaluation.own_limits import Limits
from forecast_pipeline.evaluation.selection import Forecasts, Selection
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.forecasters.base import Forecaster, Predictor, forecast_all
from forecast_pipeline.models.anchor import Anchor
from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.one_thread import one_thread
from forecast_pipeline.models.parameters import weights_of, with_weights
from forecast_pipeline.models.training import Penalties, Training
from forecast_pipeline.schema import part
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.trainer import Trainer
from forecast_pipeline.search.workers import Workers, workers_for
from forecast_pipeline.series.learnt import Learnt
from forecast_pipeline.series.origins import Origins
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.calibration import Units
from forecast_pipeline.serving.fitting import fit_all
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import CODE_VERSIONS, Artifact, Summary
from forecast_pipeline.storage.project import Dataset
from forecast_pipeline.storage.trial_cache import TrialCache


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    artifact: Artifact  # of the `windows` stage

    @cached_property
    def windows(self) -> Windows:
        return self.artifact.read("windows", Windows)

    @cached_property
    def origins(self) -> Origins:
        return self.artifact.read("origins", Origins)

    @cached_property
    def units(self) -> Units:
        return self.artifact.read("units", Units)

    @property
    def fingerprints(self) -> list[object]:
        """Of all that forecasts on these windows depend on, besides their own forecaster."""
        return [self.artifact.fingerprint, CODE_VERSIONS["anchor"]]

    def truth(self, origins: np.ndarray, values: np.ndarray | None = None) -> Truth:
        """`values` as in `Windows.scored`."""
        windows = self.windows
        naive = naive_errors(windows, self.origins.reference_stops(windows))
        return Truth(
            windows.scored(origins, values), windows.series_of(origins), naive, error_unit(self.units.unit)
        )

    def limits(self, origins: np.ndarray) -> Limits:
        return Limits.at(self.windows, origins, self.dataset.settings)

    def scores(self, forecasts: Forecasts) -> dict[str, float | None]:
        return measure(
            self.limits(forecasts.origins).points(forecasts.forecast), self.truth(forecasts.origins)
        )

    def selection(self, valid: Mapping[str, Forecasts]) -> Selection:
        origins = self.origins.valid
        truth = self.truth(origins, self.windows.believed)
        return Selection(self.windows, origins, truth, self.limits(origins), valid)

    @cached_property
    def workers(self) -> Workers:
        return workers_for(part(self.dataset.settings, ComputeSettings))

    @property
    def cache(self) -> TrialCache:
        return self.dataset.trial_cache(self.artifact.fingerprint)

    @cached_property
    def trainer(self) -> Trainer:
        """Trains on each fold's training rows and scores on its validation rows."""
        fitness, origins = self.dataset.settings.fitness, self.origins
        if fitness == "mape" and not self.truth(origins.valid, self.windows.trusted).has_mape:
            raise UserError("`fitness` is 'mape', but some validation values are zero or near it. Use 'mae'.")
        unit = error_unit(self.units.unit)
        folds = tuple(
            replace(
                training.fold, valid=training.validation(origins.valid[origins.valid_fold == index], unit)
            )
            for index, training in enumerate(self.folds)
        )
        key = fingerprint(self.anchor.fingerprint, CODE_VERSIONS["search_result"], fitness)
        return Trainer(TrainingData(key, folds, fitness), self.workers, self.cache)

    @cached_property
    def folds(self) -> list[Training]:
        return [self._training(f"fold{index}", stops) for index, stops in enumerate(self.origins.fold_stops)]

    @cached_property
    def refit(self) -> Training:
        """That of the models whose test scores are quoted."""
        return (
            self._training("refit", self.origins.refit_stops)
            if self.dataset.settings.refit
            else self.folds[0]
        )

    def validated(
        self, by_fold: Sequence[Mapping[str, Predictor]], origins: np.ndarray
    ) -> dict[str, Forecasts]:
        """Some validation origins, each forecast by the predictors of its fold."""
        folds, parts = self.origins.valid_fold[np.searchsorted(self.origins.valid, origins)], []
        for index in np.unique(folds):
            parts.append(self._forecasts(by_fold[index], self.folds[index], origins[folds == index]))
        return {name: Forecasts.joined([own[name] for own in parts]) for name in by_fold[0]}

    def tested(self, forecasters: Mapping[str, Forecaster], origins: np.ndarray) -> dict[str, Forecasts]:
        """Refitted on the rows before the test. A network that diverges there is absent."""
        return self._forecasts(
            fit_all(forecasters, self.refit, self.workers, self.cache), self.refit, origins
        )

    @property
    def penalties(self) -> Penalties:
        return {name: tuple(values) for name, values in self.anchor.summary["penalties"].items()}

    @cached_property
    def anchor(self) -> Artifact:
        """The linear models, solved once for all forecasters and all trials."""

        # Threads that shared their cores with the starting workers took twice as long as one.
        @one_thread()
        def make(folder: Path) -> Summary:
            self.workers.warm_up()
            origins, started = self.origins, time.perf_counter()
            stops = {f"fold{index}": own for index, own in enumerate(origins.fold_stops)}
            penalties: Penalties | np.ndarray = origins.valid
            for name, own in (stops | {"refit": origins.refit_stops}).items():
                training, penalties = Training.fit(self.windows, own, penalties)
                arrays = weights_of(training.anchor) | {"held_out": np.asarray(training.held_out)}
                records.write_arrays(folder / f"{name}.safetensors", arrays)
            return {"penalties": penalties, "seconds": time.perf_counter() - started}

        return self.dataset.artifacts.build("anchor", [self.artifact.fingerprint], make, [self.artifact])

    def _training(self, name: str, stops: np.ndarray) -> Training:
        arrays = records.read_arrays(self.anchor.path / f"{name}.safetensors")
        held_out, anchor = arrays.pop("held_out"), Anchor(self.windows.layout, Learnt.of(self.windows, stops))
        return Training(self.windows, stops, with_weights(anchor, arrays), held_out)

    def _forecasts(
        self, predictors: Mapping[str, Predictor], training: Training, origins: np.ndarray
    ) -> dict[str, Forecasts]:
        found = forecast_all(predictors, training.anchor, self.windows, origins) if predictors else {}
        return {name: Forecasts(origins, forecast) for name, forecast in found.items()}
