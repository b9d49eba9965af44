"""Starting a search from a saved model's weights."""

import dataclasses
from pathlib import Path

from forecast_pipeline.errors import UserError
from forecast_pipeline.models.networks import seeded_network
from forecast_pipeline.models.outcomes import Weights
from forecast_pipeline.models.parameters import with_weights
from forecast_pipeline.models.recipe import Structure
from forecast_pipeline.schema import part
from forecast_pipeline.search.space import Space
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.serving.fitting import leading_network
from forecast_pipeline.stages.task import Task


def fine_tuning(task: Task, space: Space, folder: Path) -> tuple[Space, Weights]:
    """The saved network's structure is fixed, so only the settings of training are searched."""
    model = Fitted.load(folder)
    network, weights = leading_network(model)
    _refuse_seen_rows(task, model)
    structure, layout = part(network.recipe, Structure), task.windows.layout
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


def _refuse_seen_rows(task: Task, model: Fitted) -> None:
    """Scores would be no evidence if the starting weights had learnt any series past the training rows."""
    windows, learnt = task.windows, model.anchor.learnt
    untils = learnt.until
    if windows.frequency is None or model.card.blueprint.frequency is None:
        # Row numbers are a clock only within one series.
        places = learnt.places(windows)
        untils = (
            untils[places[places >= 0]] if windows.frequency == model.card.blueprint.frequency else untils[:0]
        )
    if (untils >= windows.times[task.origins.valid].min()).any():
        raise UserError(
            f"The model in `init_from` was trained until {model.card.trained_until}, after the first cutoff "
            "that this run would score. Change `split` so that training rows cover that, "
            "or use `update` in Python."
        )
