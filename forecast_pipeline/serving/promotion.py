"""The gate: whether a challenger may replace the deployed model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.metrics import error_unit
from forecast_pipeline.models.examples import fitness_of
from forecast_pipeline.search.workers import Workers
from forecast_pipeline.series.origins import between, thin
from forecast_pipeline.series.scaled_rows import scaler_for
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint, Card
from forecast_pipeline.serving.fitting import fit_model
from forecast_pipeline.serving.model import Model

MOST_ORIGINS, MOST_PRETRAINED_ORIGINS = 2000, 100
REWRITTEN = 0.25  # a change of the old rows' level or spread, in deviations, that makes them another series
ROUNDING = 1e-6


@dataclass(frozen=True)
class Verdict:
    action: Literal["deployed", "promoted", "refused", "waiting"]
    reason: str

    @property
    def accepted(self) -> bool:
        return self.action in ("deployed", "promoted")


def incomparable(deployed: Model, challenger: Blueprint, windows: Windows) -> str | None:
    """Why the deployed model is no yardstick any more, if it is not. `windows` hold the current rows."""
    if deployed.card.blueprint.task != challenger.task:
        return "The target, step, horizon or covariates are new."
    fitted = deployed.fitted
    shared = [(i, fitted.ids.index(name)) for i, name in enumerate(windows.ids) if name in fitted.ids]
    if not shared:
        return "The series are new."
    now, then = np.array(shared).T
    if windows.times[windows.end[now] - 1].max() < fitted.until[then].max():
        return "The rows now end before those that the deployed model was trained on."
    seen = deployed.seen(windows)
    if deployed.card.blueprint.layout.inputs.scaler == challenger.layout.inputs.scaler:
        scaler, same_rows = scaler_for(windows, seen), (seen - windows.first)[now] == fitted.rows[then]
        moved = abs(scaler.offset[now, 0] - fitted.offset[then, 0]) + abs(
            scaler.scale[now, 0] - fitted.scale[then, 0]
        )
        if (same_rows & (moved > REWRITTEN * fitted.scale[then, 0])).mean() > 0.5:
            return "The rows that the deployed model was trained on have been rewritten."
    return None


def judge(
    deployed: Model, old_windows: Windows, challenger: Card, windows: Windows, needed: int, workers: Workers
) -> Verdict:
    """Compare on origins that neither model was trained on or chosen by.

    The two sets of windows hold the same rows, each in its model's layout. A copy of the challenger learns
    from the first half of the spare new rows, so that it can show what they are worth.
    """
    horizon = windows.layout.horizon
    unseen = np.maximum(deployed.seen(windows), windows.rows_after(challenger.blueprint.chosen_until))
    stops = unseen + np.maximum(windows.end - unseen - horizon + 1 - needed, 0) // 2
    origins = between(windows, stops, windows.end)
    if len(origins) < needed:
        return Verdict(
            "waiting",
            f"The new model can be compared with it on {len(origins)} origins that neither has seen, and "
            f"needs {needed}.",
        )
    pretrained = challenger.blueprint.pretrained.pretrained or deployed.card.blueprint.pretrained.pretrained
    origins = thin(origins, MOST_PRETRAINED_ORIGINS if pretrained else MOST_ORIGINS)
    series = windows.series_of(origins)
    try:
        copy = fit_model(challenger, deployed.calibration, windows, stops, workers)
    except UserError as error:
        return Verdict("refused", str(error))
    unit = error_unit(copy.fitted.scale[:, 0])[series, None]
    old_origins = origins + (old_windows.first - windows.first)[series]
    new, old = (
        fitness_of(forecast, windows.scored(origins), unit, "rmse")
        for forecast in (copy.backtest(windows, origins), deployed.backtest(old_windows, old_origins))
    )
    reason = (
        f"RMSE {new:.4g} against the deployed model's {old:.4g}, "
        f"on {len(origins)} origins that neither has seen."
    )
    no_worse = np.isfinite(new) and not new > old * (1 + ROUNDING)  # any number beats a model that gives NaN
    return Verdict("promoted" if no_worse else "refused", reason)
