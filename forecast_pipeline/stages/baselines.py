"""`baselines`: what a tuned network must beat, with the pretrained model and the ablation on request."""

import dataclasses
import time
from pathlib import Path

import numpy as np

from forecast_pipeline.evaluation.metrics import measure
from forecast_pipeline.evaluation.settings import PretrainedSettings
from forecast_pipeline.models import pretrained
from forecast_pipeline.models.recipe import ModelName, Recipe
from forecast_pipeline.schema import part
from forecast_pipeline.search.confirm import confirm
from forecast_pipeline.search.workers import resolve_device
from forecast_pipeline.stages.refit import refit, test_forecasts
from forecast_pipeline.stages.results import Ablation, plans_of
from forecast_pipeline.stages.run import Progress, Run
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import CODE_VERSIONS, Artifact, Summary
from forecast_pipeline.storage.project import Dataset

HAND_SET: tuple[ModelName, ...] = ("lstm", "bilstm", "transformer", "transformer_bilstm")
ABLATION_SHARE = 0.15  # of the time limit, and as much again for its refit


def baselines(dataset: Dataset, run: Run = Run()) -> Artifact:
    settings, task = dataset.settings, Task(dataset, dataset.artifacts.current("windows"))
    contender = part(settings, PretrainedSettings)
    hand_set = [
        part(settings, Recipe),
        settings.seed,
        settings.confirm_seeds,
        settings.ensemble,
        settings.fitness,
    ]

    def make(folder: Path) -> Summary:
        origins, tested = task.origins, task.tested_foundation(settings.refit)
        valid = {
            name: np.empty((len(origins.valid), task.windows.layout.horizon)) for name in tested.baselines
        }
        for foundation, places in task.folds:
            for name, model in foundation.baselines.items():
                valid[name][places] = foundation.predict(model, origins.valid[places])
        test = {name: tested.predict(model, origins.test) for name, model in tested.baselines.items()}
        seconds = dict.fromkeys(test, 0.0) | task.linear_seconds
        if contender.pretrained:
            count = len(origins.valid) + len(origins.test)
            run.report(Progress(f"{dataset.name}: {contender.pretrained} forecasts {count} origins"))
            started, device = time.perf_counter(), resolve_device(settings.device)
            for forecasts, at in ((valid, origins.valid), (test, origins.test)):
                forecasts[pretrained.NAME] = pretrained.forecast(
                    contender.pretrained, contender.pretrained_context, task.windows, at, device
                )
            seconds[pretrained.NAME] = time.perf_counter() - started
        ablation, whole = Ablation({}), True
        if settings.ablation:
            run.report(Progress(f"{dataset.name}: training the hand-set networks"))
            ablation, ablation_test = _ablation(task, run)
            test |= ablation_test
            seconds |= {name: confirmed.seconds for name, confirmed in ablation.networks.items()}
            whole = len(ablation.networks) == len(HAND_SET) and all(
                c.whole for c in ablation.networks.values()
            )
        records.write(folder, "ablation", ablation)
        records.write(folder, "pretrained", contender)
        records.write_arrays(folder / "valid.safetensors", valid)
        records.write_arrays(folder / "test.safetensors", test)
        truth = task.truth(origins.test)
        return {
            "windows": task.artifact.fingerprint,
            "refit": settings.refit,
            "complete": whole or settings.time_limit is None,
            "seconds": seconds,
            "metrics": {name: measure(values, truth) for name, values in test.items()},
        }

    inputs = [
        task.artifact.fingerprint,
        CODE_VERSIONS["anchor"],
        settings.refit,
        contender,
        settings.ablation and hand_set,
    ]
    return dataset.artifacts.build("baselines", inputs, make)


def _ablation(task: Task, run: Run) -> tuple[Ablation, dict[str, np.ndarray]]:
    """The untuned settings in each network, trained, averaged and refitted just as a finalist is."""
    settings = task.dataset.settings
    recipe = part(settings, Recipe)
    if recipe.lookback == "auto":
        recipe = dataclasses.replace(recipe, lookback=task.windows.layout.lookback)
    results = confirm(
        [dataclasses.replace(recipe, model=model) for model in HAND_SET],
        task.trainer,
        seed=settings.seed,
        seeds=settings.confirm_seeds,
        averaged=settings.ensemble,
        deadline=time.time() + ABLATION_SHARE * (run.deadline_for(settings) - time.time()),
    )
    confirmed = {
        f"hand_set_{model}": result[0] for model, result in zip(HAND_SET, results, strict=True) if result
    }
    models = refit(task, {name: plans_of(c, settings.ensemble) for name, c in confirmed.items()}, None)
    return Ablation({name: confirmed[name] for name in models}), test_forecasts(task, models)
