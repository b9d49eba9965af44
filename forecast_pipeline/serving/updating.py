"""Fine-tuning a fitted model on new rows, or on a short series, without a search."""

import dataclasses

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.foundation import Foundation
from forecast_pipeline.models.parameters import weights_of
from forecast_pipeline.models.schedule import check_count
from forecast_pipeline.search.workers import Workers
from forecast_pipeline.series.origins import between
from forecast_pipeline.series.scaled_rows import scaler_for
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import NetworkPlan
from forecast_pipeline.serving.fitting import fit_on, require_rows
from forecast_pipeline.serving.model import Fitted, Model

# No rows are held back to say when to stop, so the training is short and gentle.
EPOCHS = 5
RATE_SHARE = 0.1
STRANGE = 4.0  # a level or spread this many deviations off belongs to another series of the same name


def update_model(model: Model, windows: Windows, workers: Workers, steps: int | None = None) -> Model:
    """The networks go on from their weights. The linear models are solved again only on at least as many
    rows as before, since fewer would make them worse."""
    if steps is not None and steps < 1:
        raise UserError(f"`steps` is {steps}. Give 1 or more.")
    require_rows(windows, windows.end)
    # Errors are out of sample only before the training, so the intervals learn first.
    model = _without(model, _strangers(model, windows)).recalibrated(windows)
    blueprint, before = model.card.blueprint, model.fitted
    if (windows.end - windows.first).sum() >= max(before.rows.sum(), 1):
        foundation = Foundation.fit(windows, windows.end, blueprint.penalties)
    else:
        foundation = model.foundation(windows)
    count = len(between(windows, windows.first, windows.end))
    plans = [_gentle(plan, count, steps) for plan in blueprint.networks]
    starts = [weights_of(network) for network in model.ensemble.networks]
    updated = fit_on(model.card, model.calibration, foundation, plans, workers, starts)
    card = dataclasses.replace(
        updated.card, version=model.card.version + 1, trained_from=model.card.trained_from
    )
    return dataclasses.replace(updated, card=card, fitted=_merged(before, updated.fitted))


def _gentle(plan: NetworkPlan, windows: int, steps: int | None) -> NetworkPlan:
    recipe = plan.recipe
    recipe = dataclasses.replace(
        recipe,
        steps=steps or min(recipe.steps, EPOCHS * -(-windows // recipe.batch_size)),
        epochs=None,
        warmup_epochs=None,
        learning_rate=RATE_SHARE * recipe.learning_rate,
    )
    return dataclasses.replace(plan, recipe=recipe, stop_at=check_count(recipe))


def _strangers(model: Model, windows: Windows) -> set[str]:
    """A lone series is named after its column, which another site's file shares."""
    known, own = model.foundation(windows).scaler, scaler_for(windows, windows.end)
    distance = np.maximum(np.abs(own.offset - known.offset), own.scale)[:, 0] / known.scale[:, 0]
    return {name for name, far in zip(windows.ids, distance > STRANGE, strict=True) if far}


def _without(model: Model, names: set[str]) -> Model:
    """What was learnt under these names stays, under others that no file has."""

    def renamed(ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{name} (version {model.card.version})" if name in names else name for name in ids)

    units = dataclasses.replace(model.calibration.units, ids=renamed(model.calibration.units.ids))
    return dataclasses.replace(
        model,
        fitted=dataclasses.replace(model.fitted, ids=renamed(model.fitted.ids)),
        calibration=dataclasses.replace(model.calibration, units=units),
    )


def _merged(before: Fitted, now: Fitted) -> Fitted:
    """Series that the new rows lack keep their entries."""
    index = {name: place for place, name in enumerate(before.ids)}
    old = np.array([index.pop(name, -1) for name in now.ids])
    earlier = (old >= 0) & (before.until[old] > now.until)
    now = dataclasses.replace(
        now,
        rows=np.where(old >= 0, np.maximum(before.rows[old], now.rows), now.rows),
        until=np.where(earlier, before.until[old], now.until),
        last_value=np.where(earlier, before.last_value[old], now.last_value),
    )
    absent = np.array(list(index.values()), dtype=int)
    arrays = {
        name: np.concatenate([values, getattr(before, name)[absent]])
        for name, values in vars(now).items()
        if name != "ids"
    }
    return Fitted(ids=(*now.ids, *index), **arrays)
