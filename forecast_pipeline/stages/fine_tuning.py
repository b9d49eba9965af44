"""Starting a search from a saved model's weights."""

import dataclasses
from pathlib import Path

import numpy as np

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.networks import seeded_network
from forecast_pipeline.models.outcomes import Weights
from forecast_pipeline.models.parameters import with_weights
from forecast_pipeline.models.recipe import Structure
from forecast_pipeline.schema import part
from forecast_pipeline.search.space import Space
from forecast_pipeline.serving.fitting import leading_network
from forecast_pipeline.serving.model import Model
from forecast_pipeline.stages.task import Task


def fine_tuning(task: Task, space: Space, folder: Path) -> tuple[Space, Weights]:
    """The saved network's structure is fixed, so only the settings of training are searched."""
    model = Model.load(folder)
    plan, weights = leading_network(model)
    _refuse_seen_rows(task, model)
    structure, layout = part(plan.recipe, Structure), task.windows.layout
    if structure.window > layout.lookback:
        raise UserError(f"The network in `init_from` reads {structure.window} steps. Set `lookback` to that.")
    try:
        with_weights(seeded_network(structure, layout, 0), weights)
    except RuntimeError as error:
        saved = model.card.blueprint.layout
        raise UserError(
            f"The network in `init_from` does not fit this task. It needs horizon {saved.horizon}, "
            f"{saved.past} past and {saved.future} future covariates, the scaler "
            f"{saved.inputs.scaler!r} and the same `calendar`."
        ) from error
    dimensions = {name: d for name, d in space.dimensions.items() if name not in vars(structure)}
    return Space(dataclasses.replace(space.base, **vars(structure)), dimensions), weights


def _refuse_seen_rows(task: Task, model: Model) -> None:
    """Scores on rows that the starting weights have learnt would be no evidence."""
    windows, fitted = task.windows, model.fitted
    for name, until, value in zip(fitted.ids, fitted.until, fitted.last_value, strict=True):
        if name in windows.ids and task.origins.evaluated[index := windows.ids.index(name)]:
            scored = slice(task.origins.fold_stops[0, index], windows.end[index])
            if np.any((windows.times[scored] == until) & (windows.actual[scored] == value)):
                raise UserError(
                    f"The model in `init_from` was trained until {model.card.trained_until}, on rows "
                    "that this run would score. Change `split` so that training rows cover that, "
                    "or use `update` in Python."
                )
