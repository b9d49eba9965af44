"""The gate: whether a challenger may replace the deployed model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.metrics import error_unit
from forecast_pipeline.models.examples import fitness_of
from forecast_pipeline.search.workers import Workers
from forecast_pipeline.series.learnt import Learnt, deviations
from forecast_pipeline.series.origins import affordable, scored_between
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint, Card
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.serving.fitting import fit_model

MOST_ORIGINS, SECONDS = 2000, 20.0
REWRITTEN = 0.25  # a change of the old rows' level or spread, in deviations, that makes them another series
ROUNDING = 1e-6


@dataclass(frozen=True)
class Verdict:
    action: Literal["deployed", "promoted", "refused", "waiting"]
    reason: str

    @property
    def accepted(self) -> bool:
        return self.action in ("deployed", "promoted")


def incomparable(deployed: Fitted, challenger: Blueprint, windows: Windows) -> str | None:
    """Why the deployed model is no yardstick any more, if it is not. `windows` hold the current rows."""
    if deployed.card.blueprint.task != challenger.task:
        return "The target, step, horizon or covariates are new."
    then = deployed.anchor.learnt
    known = (places := then.places(windows)) >= 0
    if not known.any():
        return "The series are new."
    places = places[known]
    if windows.times[windows.end[known] - 1].max() < then.until[places].max():
        return "The rows now end before those that the deployed model was trained on."
    if deployed.card.blueprint.layout.inputs.scaler == challenger.layout.inputs.scaler:
        now = Learnt.of(windows, windows.rows_after(deployed.until))
        moved = abs(now.offset[known] - then.offset[places]) + abs(now.scale[known] - then.scale[places])
        same_rows = now.rows[known] == then.rows[places]
        if (same_rows & (moved[:, 0] > REWRITTEN * then.scale[places, 0])).mean() > 0.5:
            return "The rows that the deployed model was trained on have been rewritten."
    return None


def judge(
    deployed: Fitted, old_windows: Windows, challenger: Card, windows: Windows, needed: int, workers: Workers
) -> Verdict:
    """Compare at the times of issue, after every row that either model has learnt or was chosen by.

    The two sets of windows hold the same rows, each in its model's layout. A copy of the challenger learns
    from the first half of the spare new rows, so that it can show what they are worth.
    """
    unseen = windows.rows_after(max(deployed.until, challenger.blueprint.chosen_until))
    origins = scored_between(windows, unseen, windows.end)
    if len(cutoffs := np.unique(windows.times[origins - 1])) < needed:
        return Verdict(
            "waiting",
            f"The new model can be compared with it on {len(cutoffs)} origins that neither has seen, and "
            f"needs {needed}.",
        )
    stops = windows.rows_after(cutoffs[(len(cutoffs) - needed) // 2])
    try:
        copy = fit_model(challenger, deployed.calibration, windows, stops, workers)
    except UserError as error:
        return Verdict("refused", str(error))
    origins = origins[origins >= stops[windows.series_of(origins)]]
    most = max(needed, int(SECONDS / (copy.cost(windows) + deployed.cost(old_windows))))
    series = windows.series_of(origins := affordable(windows, origins, min(most, max(needed, MOST_ORIGINS))))
    unit = error_unit(deviations(windows, np.maximum(stops, windows.first + windows.layout.warmup)))
    old_origins = origins + (old_windows.end - windows.end)[series]
    new, old = (
        fitness_of(blend.point, windows.scored(origins, windows.believed), unit[series, None], "rmse")
        for blend in (copy.blend(windows, origins), deployed.blend(old_windows, old_origins))
    )
    reason = (
        f"RMSE {new:.4g} against the deployed model's {old:.4g}, "
        f"on {len(origins)} origins that neither has seen."
    )
    no_worse = np.isfinite(new) and not new > old * (1 + ROUNDING)  # any number beats a model that gives NaN
    return Verdict("promoted" if no_worse else "refused", reason)
