"""A dataset's windows with what every later stage derives from them: truths, foundations, training data."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.metrics import Truth, error_unit, naive_errors
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.foundation import Foundation, Penalties
from forecast_pipeline.models.one_thread import one_thread
from forecast_pipeline.models.parameters import weights_of, with_weights
from forecast_pipeline.schema import part
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.trainer import Trainer
from forecast_pipeline.search.workers import Workers, workers_for
from forecast_pipeline.series.origins import Origins
from forecast_pipeline.series.scale import Scaler
from forecast_pipeline.series.windows import Windows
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
    def spread(self) -> np.ndarray:
        """Per series, the scale of its training rows."""
        return self.artifact.read("scaler", Scaler).scale[:, 0]

    @property
    def unit(self) -> np.ndarray:
        return error_unit(self.spread)

    def truth(self, origins: np.ndarray) -> Truth:
        windows = self.windows
        naive = naive_errors(windows, self.origins.fold_stops[0])
        return Truth(windows.scored(origins), windows.series_of(origins), naive, self.unit)

    @cached_property
    def workers(self) -> Workers:
        return workers_for(part(self.dataset.settings, ComputeSettings))

    @property
    def cache(self) -> TrialCache:
        return self.dataset.trial_cache(self.artifact.fingerprint)

    @cached_property
    def trainer(self) -> Trainer:
        """Trains on each fold's training rows and scores on its validation rows."""
        fitness = self.dataset.settings.fitness
        if fitness == "mape" and not self.truth(self.origins.valid).has_mape:
            raise UserError("`fitness` is 'mape', but some validation values are zero or near it. Use 'mae'.")
        folds = tuple(
            foundation.fold(self.origins.valid[places], places, self.unit)
            for foundation, places in self.folds
        )
        key = fingerprint(self._anchor.fingerprint, CODE_VERSIONS["search_result"], fitness)
        return Trainer(TrainingData(key, folds, fitness), self.workers, self.cache)

    @cached_property
    def folds(self) -> list[tuple[Foundation, np.ndarray]]:
        """Each fold's foundation, and the positions of its origins among all validation origins."""
        return [
            (self._foundation(f"fold{index}", stops), np.flatnonzero(self.origins.valid_fold == index))
            for index, stops in enumerate(self.origins.fold_stops)
        ]

    def tested_foundation(self, refit: bool) -> Foundation:
        """That of the models whose test scores are quoted."""
        return self._foundation("refit", self.origins.refit_stops) if refit else self.folds[0][0]

    @property
    def penalties(self) -> Penalties:
        return {name: tuple(values) for name, values in self._anchor.summary["penalties"].items()}

    @property
    def linear_seconds(self) -> dict[str, float]:
        """The two are solved together, and each is charged half."""
        return dict.fromkeys(self.penalties, self._anchor.summary["seconds"] / len(self.penalties))

    def _foundation(self, name: str, stops: np.ndarray) -> Foundation:
        foundation = Foundation.unfitted(self.windows, stops)
        with_weights(foundation.baselines, records.read_arrays(self._anchor.path / f"{name}.safetensors"))
        return foundation

    @cached_property
    def _anchor(self) -> Artifact:
        """The linear models, solved once for the baselines and for all trials."""

        # Threads that shared their cores with the starting workers took twice as long as one.
        @one_thread()
        def make(folder: Path) -> Summary:
            self.workers.warm_up()
            origins, started = self.origins, time.perf_counter()
            first, penalties = Foundation.tuned(self.windows, origins.fold_stops[0], origins.valid)
            records.write_arrays(folder / "fold0.safetensors", weights_of(first.baselines))
            others = {f"fold{index}": stops for index, stops in enumerate(origins.fold_stops) if index}
            for name, stops in (others | {"refit": origins.refit_stops}).items():
                baselines = Foundation.fit(self.windows, stops, penalties).baselines
                records.write_arrays(folder / f"{name}.safetensors", weights_of(baselines))
            return {"penalties": penalties, "seconds": time.perf_counter() - started}

        return self.dataset.artifacts.build("anchor", [self.artifact.fingerprint], make)
