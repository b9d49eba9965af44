"""Settings trained at full length under several seeds, with their validation forecasts."""

from collections.abc import Mapping

from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.forecasters.base import Predictor
from forecast_pipeline.models.outcomes import Weights
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.confirm import Finalist, confirm
from forecast_pipeline.stages.results import network_of
from forecast_pipeline.stages.task import Task


def confirmed(
    task: Task,
    recipes: Mapping[str, Recipe],
    seed: int,
    seeds: int,
    deadline: float,
    start_from: Weights | None = None,
) -> tuple[dict[str, Finalist], dict[str, Forecasts]]:
    """By the names in `recipes`. One that diverged, or that the deadline left untrained, is absent."""
    results = confirm(
        [*recipes.values()], task.trainer, seed=seed, seeds=seeds, deadline=deadline, start_from=start_from
    )
    finalists = {}
    by_fold: list[dict[str, Predictor]] = [{} for _ in task.folds]
    for name, result in zip(recipes, results, strict=True):
        if result is not None:
            finalists[name], outcomes = result
            network = network_of(finalists[name], task.dataset.settings.ensemble)
            for index, predictors in enumerate(by_fold):
                weights = [outcome.weights[index] for outcome in outcomes[: len(network.seeds)]]
                predictors[name] = network.predictor(weights, task.windows.layout)
    return finalists, task.validated(by_fold, task.origins.valid)
