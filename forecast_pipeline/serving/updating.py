"""Fine-tuning a fitted model on new rows, or on a short series, without a search."""

import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.forecasters.network import Diverged, Networks, TunedNetwork
from forecast_pipeline.models.training import Training
from forecast_pipeline.search.workers import Workers
from forecast_pipeline.series.learnt import Learnt
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.serving.fitting import fit_all, require_rows, trained_span

M = TypeVar("M", bound=Fitted)
STRANGE = 4.0  # a level or spread this many deviations off belongs to another series of the same name


def update_model(model: M, windows: Windows, workers: Workers, steps: int | None = None) -> M:
    """The networks go on from their weights. The other members are fitted again only on at least as many
    rows as before, since fewer would make them worse."""
    if steps is not None and steps < 1:
        raise UserError(f"`steps` is {steps}. Give 1 or more.")
    require_rows(windows, windows.end)
    now = Learnt.of(windows, windows.end)
    # Errors are out of sample only before the training, so the intervals learn first.
    model = _without(model, _strangers(model, windows, now)).recalibrated(windows)
    blueprint, before = model.card.blueprint, model.anchor.learnt
    if refit := now.rows.sum() >= before.rows.sum():
        training = Training.fit(windows, windows.end, blueprint.penalties)[0]
    else:
        training = Training(windows, windows.end, model.anchor)
        offset, scale = before.scalers(windows, windows.end)
        now = replace(now, offset=offset, scale=scale)
    places = before.places(windows)
    further = {
        name: np.where(
            places < 0, getattr(now, name), np.maximum(getattr(now, name), getattr(before, name)[places])
        )
        for name in ("rows", "until", "negative")
    }
    for name, wider in (("lowest", np.minimum), ("highest", np.maximum)):
        own = getattr(now, name)
        further[name] = np.where(places[:, None] < 0, own, wider(own, getattr(before, name)[places]))
    training.anchor.learnt = replace(now, **further).with_series_of(before)

    forecasters = {
        name: own.gentle(len(training.origins), steps) if isinstance(own, TunedNetwork) else own
        for name, own in blueprint.forecasters.items()
        if refit or isinstance(own, TunedNetwork)
    }
    starts = {name: own.weights for name, own in model.predictors.items() if isinstance(own, Networks)}
    if len(predictors := fit_all(forecasters, training, workers, starts=starts)) < len(forecasters):
        raise Diverged
    until = trained_span(windows, windows.end)["trained_until"]
    card = replace(model.card, version=model.card.version + 1, trained_until=until)
    return replace(
        model, card=card, anchor=training.anchor, predictors={**model.predictors, **predictors}, metrics=None
    )


def _strangers(model: Fitted, windows: Windows, own: Learnt) -> set[str]:
    """A lone series is named after its column, which another site's file shares."""
    offset, scale = model.anchor.learnt.scalers(windows, windows.end)
    distance = np.maximum(np.abs(own.offset - offset), own.scale)[:, 0] / scale[:, 0]
    return {name for name, far in zip(windows.ids, distance > STRANGE, strict=True) if far}


def _without(model: M, names: set[str]) -> M:
    """A copy in which what was learnt under these names stays, under others that no file has."""

    def renamed(ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{name} (version {model.card.version})" if name in names else name for name in ids)

    anchor, units = copy.copy(model.anchor), model.calibration.units
    anchor.learnt = replace(anchor.learnt, ids=renamed(anchor.learnt.ids))
    calibration = replace(model.calibration, units=replace(units, ids=renamed(units.ids)))
    return replace(model, anchor=anchor, calibration=calibration)
