"""Fitting forecasters, and whole blueprints, to given rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.forecasters.base import Forecaster, Predictor
from forecast_pipeline.forecasters.network import Diverged, Networks, TunedNetwork
from forecast_pipeline.models.outcomes import Weights
from forecast_pipeline.models.training import Training
from forecast_pipeline.search.trainer import Cache, Trainer
from forecast_pipeline.search.workers import Workers
from forecast_pipeline.series.origins import FEWEST_TRAINING_WINDOWS, training_origins, whole_windows
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Card
from forecast_pipeline.serving.calibration import Calibration
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.storage.artifacts import CODE_VERSIONS


def fit_all(
    forecasters: Mapping[str, Forecaster],
    training: Training,
    workers: Workers,
    cache: Cache | None = None,
    starts: Mapping[str, Sequence[Weights]] | None = None,
) -> dict[str, Predictor]:
    """The networks train side by side, from `starts` if given. One that diverges is absent."""
    networks = {name: own for name, own in forecasters.items() if isinstance(own, TunedNetwork)}
    predictors = {name: own.fit(training) for name, own in forecasters.items() if name not in networks}
    if not networks:
        return predictors
    if starts is None:
        starts = {
            name: [leading_network(Fitted.load(Path(own.init_from)))[1]] * len(own.seeds)
            for name, own in networks.items()
            if own.init_from
        }
    trainer = Trainer.of(training.fold, workers, {} if cache is None else cache, CODE_VERSIONS)
    outcomes = iter(
        trainer.outcomes([job for n, own in networks.items() for job in own.jobs(starts.get(n, ()))])
    )
    for name, own in networks.items():
        if len(weights := [w for _ in own.seeds for w in next(outcomes).weights]) == len(own.seeds):
            predictors[name] = own.predictor(weights, training.windows.layout)
    return predictors


def fit_model(
    card: Card, calibration: Calibration, windows: Windows, stops: np.ndarray, workers: Workers
) -> Fitted:
    """The card's blueprint, fitted to each series' rows before its stop."""
    if not len(training_origins(windows, stops)):
        raise UserError(
            f"Too few rows to train this model: it needs {windows.layout.warmup + 1} in one series."
        )
    if any(isinstance(own, TunedNetwork) for own in card.blueprint.forecasters.values()):
        require_rows(windows, stops)
    training, forecasters = (
        Training.fit(windows, stops, card.blueprint.penalties)[0],
        card.blueprint.forecasters,
    )
    if len(predictors := fit_all(forecasters, training, workers)) < len(forecasters):
        raise Diverged
    return Fitted(
        dataclasses.replace(card, **trained_span(windows, stops)), training.anchor, predictors, calibration
    )


def trained_span(windows: Windows, stops: np.ndarray) -> dict[str, Any]:
    trained = stops > windows.first
    first, last = windows.stamps(windows.first[trained]).min(), windows.stamps(stops[trained] - 1).max()
    return {"trained_from": str(first), "trained_until": str(last)}


def require_rows(windows: Windows, stops: np.ndarray) -> None:
    if len(whole_windows(windows, stops)) < FEWEST_TRAINING_WINDOWS:
        needed = windows.layout.warmup + windows.layout.horizon + FEWEST_TRAINING_WINDOWS - 1
        raise UserError(f"Too few rows to train this model: it needs {needed} in one series.")


def leading_network(model: Fitted) -> tuple[TunedNetwork, Weights]:
    """The heaviest network of a saved model: where fine-tuning starts."""
    blueprint = model.card.blueprint
    for member in sorted(blueprint.members, key=lambda member: -member.weight):
        forecaster, predictor = blueprint.forecasters[member.name], model.predictors[member.name]
        if isinstance(forecaster, TunedNetwork) and isinstance(predictor, Networks):
            return forecaster, predictor.weights[0]
    raise UserError("The model in `init_from` has no network to start from.")
