"""Fitting networks, and whole blueprints, to given rows."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.models.examples import TrainingData
from forecast_pipeline.models.foundation import Foundation
from forecast_pipeline.models.networks import Network, seeded_network
from forecast_pipeline.models.outcomes import Job, Weights
from forecast_pipeline.models.parameters import weights_of, with_weights
from forecast_pipeline.search.trainer import Cache, Trainer
from forecast_pipeline.search.workers import Workers
from forecast_pipeline.series.origins import FEWEST_TRAINING_WINDOWS, between
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Card, NetworkPlan
from forecast_pipeline.serving.calibration import Calibration
from forecast_pipeline.serving.ensemble import Ensemble
from forecast_pipeline.serving.model import Fitted, Model


def fit_networks(
    plans: Sequence[NetworkPlan],
    foundation: Foundation,
    workers: Workers,
    cache: Cache,
    starts: Sequence[Weights | None],
) -> list[Network | None]:
    """Replay each plan on the foundation's rows. None for one that diverges there."""
    if not plans:
        return []
    fold = foundation.fold()
    jobs = [
        Job(plan.recipe, plan.seed, "weights", plan.stop_at, start_from=start)
        for plan, start in zip(plans, starts, strict=True)
    ]
    outcomes = Trainer(TrainingData(fingerprint(fold), (fold,)), workers, cache).outcomes(jobs)
    layout = foundation.windows.layout
    return [
        with_weights(seeded_network(plan.recipe, layout, plan.seed), outcome.weights).eval()
        if outcome.weights
        else None
        for plan, outcome in zip(plans, outcomes, strict=True)
    ]


def fit_model(
    card: Card,
    calibration: Calibration,
    windows: Windows,
    stops: np.ndarray,
    workers: Workers,
) -> Model:
    """The card's blueprint, fitted to each series' rows before its stop."""
    blueprint = card.blueprint
    require_rows(windows, stops)
    foundation = Foundation.fit(windows, stops, blueprint.penalties)
    starts = [starting_weights(blueprint.init_from)] * len(blueprint.networks)
    return fit_on(card, calibration, foundation, blueprint.networks, workers, starts)


def require_rows(windows: Windows, stops: np.ndarray) -> None:
    if len(between(windows, windows.first, stops)) < FEWEST_TRAINING_WINDOWS:
        needed = windows.layout.warmup + windows.layout.horizon + FEWEST_TRAINING_WINDOWS - 1
        raise UserError(f"Too few rows to train this model: it needs {needed} in one series.")


def fit_on(
    card: Card,
    calibration: Calibration,
    foundation: Foundation,
    plans: Sequence[NetworkPlan],
    workers: Workers,
    starts: Sequence[Weights | None],
) -> Model:
    """A model whose networks are trained by `plans` on the foundation's rows."""
    blueprint, windows, stops = card.blueprint, foundation.windows, foundation.stops
    networks = [n for n in fit_networks(plans, foundation, workers, {}, starts) if n is not None]
    if len(networks) < len(plans):
        raise UserError(
            "A network of the champion diverged on the current rows. Tune again to choose new settings."
        )
    fitted = Fitted(
        ids=windows.ids,
        offset=foundation.scaler.offset,
        scale=foundation.scaler.scale,
        rows=stops - windows.first,
        until=windows.times[stops - 1],
        last_value=windows.actual[stops - 1],
    )
    first, last = windows.first[np.argmin(windows.times[windows.first])], stops[np.argmax(fitted.until)] - 1
    trained_from, trained_until = (str(stamp) for stamp in windows.stamps(np.array([first, last])))
    card = dataclasses.replace(card, trained_from=trained_from, trained_until=trained_until)
    return Model(card, Ensemble(blueprint.members, foundation.baselines, networks), fitted, calibration)


def leading_network(model: Model) -> tuple[NetworkPlan, Weights]:
    """The heaviest network of a saved model: where fine-tuning starts."""
    if not model.ensemble.network_weights:
        raise UserError(
            "The model in `init_from` is made of baselines alone, and has no network to start from."
        )
    index = int(np.argmax(model.ensemble.network_weights))
    return model.card.blueprint.networks[index], weights_of(model.ensemble.networks[index])


def starting_weights(init_from: str | None) -> Weights | None:
    return None if init_from is None else leading_network(Model.load(Path(init_from)))[1]
