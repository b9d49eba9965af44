"""`final_model` and `test_metrics`: confirmed settings are refitted, then scored once on the test rows."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from forecast_pipeline.evaluation.metrics import measure
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.models.parameters import weights_of
from forecast_pipeline.schema import part
from forecast_pipeline.serving.blueprint import Member, NetworkPlan
from forecast_pipeline.serving.ensemble import Ensemble
from forecast_pipeline.serving.fitting import fit_networks, starting_weights
from forecast_pipeline.stages.results import SearchResult, finalist_key, forecasts, plans_of
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset


def refit(
    task: Task, groups: Mapping[str, tuple[NetworkPlan, ...]], init_from: str | None
) -> dict[str, Ensemble]:
    """The mean of each group of networks, on the rows before the test. A group that diverges is absent."""
    foundation = task.tested_foundation(task.dataset.settings.refit)
    plans = [plan for group in groups.values() for plan in group]
    fitted = iter(
        fit_networks(plans, foundation, task.workers, task.cache, [starting_weights(init_from)] * len(plans))
    )
    models = {}
    for name, group in groups.items():
        networks = [network for _ in group if (network := next(fitted)) is not None]
        if len(networks) == len(group):
            models[name] = Ensemble([Member(name, 1.0, group)], foundation.baselines, networks)
    return models


def test_forecasts(task: Task, models: Mapping[str, Ensemble]) -> dict[str, np.ndarray]:
    foundation = task.tested_foundation(task.dataset.settings.refit)
    return {name: foundation.predict(model, task.origins.test) for name, model in models.items()}


def final_model(dataset: Dataset, optimizer: str) -> Artifact:
    search = dataset.artifacts.current(f"search_result/{optimizer}")
    task = Task(dataset, dataset.artifacts.get("windows", search.summary["windows"]))

    def make(folder: Path) -> Summary:
        result = search.read("result", SearchResult)
        groups = {
            finalist_key(repeat, finalist): plans_of(finalist.confirmed, result.averaged)
            for repeat in result.repeats
            for finalist in (
                repeat.finalists if repeat is result.best and result.averaged else repeat.finalists[:1]
            )
        }
        models = refit(task, groups, result.init_from) if groups else {}
        weights = {
            f"{key}/{name}": array
            for key, model in models.items()
            for name, array in weights_of(model).items()
        }
        records.write_arrays(folder / "weights.safetensors", weights)
        records.write_arrays(folder / "test.safetensors", test_forecasts(task, models) if models else {})
        winner = result.best and finalist_key(result.best, result.best.finalists[0])
        origins, windows = task.origins, task.windows
        stops = (origins.refit_stops if dataset.settings.refit else origins.fold_stops[0])[origins.evaluated]
        return {
            "search_result": search.fingerprint,
            "windows": task.artifact.fingerprint,
            "refit": dataset.settings.refit,
            "winner": winner if winner in models else None,
            "error": None
            if winner in models
            else search.summary["error"] or "The winner diverged in the refit.",
            "networks": sum(len(model.networks) for model in models.values()),
            "trained_from": str(windows.stamps(windows.first[origins.evaluated]).min()),
            "trained_until": str(windows.stamps(stops - 1).max()),
        }

    return dataset.artifacts.build(
        f"final_model/{optimizer}", [search.fingerprint, dataset.settings.refit], make
    )


def test_metrics(dataset: Dataset, optimizer: str) -> Artifact:
    final = dataset.artifacts.current(f"final_model/{optimizer}")
    search = dataset.artifacts.get(f"search_result/{optimizer}", final.summary["search_result"])
    task = Task(dataset, dataset.artifacts.get("windows", final.summary["windows"]))
    output = part(dataset.settings, OutputSettings)

    def make(folder: Path) -> Summary:
        truth = task.truth(task.origins.test)
        scores = {
            key: measure(output.bounded(values), truth) for key, values in forecasts(final, "test").items()
        }
        repeats = [
            {"seed": repeat.seed, "search_id": repeat.search_id, **scores[key]}
            for repeat in search.read("result", SearchResult).repeats
            if repeat.finalists and (key := finalist_key(repeat, repeat.finalists[0])) in scores
        ]
        return {
            "final_model": final.fingerprint,
            "metrics": scores.get(final.summary["winner"]),
            "repeats": repeats,
            "error": final.summary["error"],
        }

    inputs = [final.fingerprint, output.lower_bound, output.upper_bound]
    return dataset.artifacts.build(f"test_metrics/{optimizer}", inputs, make)
