"""`baselines`, and a stage for each other forecaster that needs no search."""

import dataclasses
import logging
import time
from pathlib import Path

import numpy as np

from forecast_pipeline import forecasters
from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.blend import Member
from forecast_pipeline.evaluation.selection import Forecasts
from forecast_pipeline.forecasters.base import Forecaster, Unavailable
from forecast_pipeline.forecasters.baselines import Linear
from forecast_pipeline.models.recipe import ModelName, Recipe
from forecast_pipeline.schema import part
from forecast_pipeline.series.origins import affordable
from forecast_pipeline.settings import configured
from forecast_pipeline.stages.finalists import confirmed
from forecast_pipeline.stages.results import Entries, network_of, write_forecasts
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.task import Task
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import Artifact, Summary

HAND_SET: tuple[ModelName, ...] = ("mlp", "lstm", "bilstm", "transformer", "transformer_bilstm")
ABLATION_SHARE = 0.15  # of the time limit, and as much again for its refit
COSTLY_SHARE = 0.4  # of the time limit
# A block gets a forecaster's rough CPU seconds: usually the first, and up to the second for enough origins.
SECONDS, MOST_SECONDS, ENOUGH_ORIGINS, FEWEST_ORIGINS = 20.0, 50.0, 100, 24
PROBE, HOPELESS = 32, 1.5  # origins, and the multiple of the linear model's error there


def baselines(step: Step) -> Artifact:
    settings, task = step.dataset.settings, Task(step.dataset, step.upstream["windows"])

    def make(folder: Path) -> Summary:
        simple = {name: forecasters.named(name)() for name in forecasters.BASELINES}
        valid = task.validated(
            [{n: own.fit(fold) for n, own in simple.items()} for fold in task.folds], task.origins.valid
        )
        # The two linear models are solved together, and each is charged half.
        seconds = dict.fromkeys(simple, 0.0) | dict.fromkeys(
            task.penalties, task.anchor.summary["seconds"] / 2
        )
        hand_set, whole = {}, True
        if settings.ablation and not task.origins.scarce:
            step.say("training the hand-set networks")
            recipe = part(settings, Recipe)
            if recipe.lookback == "auto":
                recipe = dataclasses.replace(recipe, lookback=task.windows.layout.lookback)
            recipes = {f"hand_set_{model}": dataclasses.replace(recipe, model=model) for model in HAND_SET}
            deadline = time.time() + ABLATION_SHARE * (step.run.deadline_for(settings) - time.time())
            finalists, forecasts = confirmed(task, recipes, settings.seed, settings.confirm_seeds, deadline)
            hand_set = {name: network_of(own, settings.ensemble) for name, own in finalists.items()}
            valid, seconds = (
                valid | forecasts,
                seconds | {name: own.seconds for name, own in finalists.items()},
            )
            whole = len(finalists) == len(HAND_SET) and all(own.whole for own in finalists.values())
        test = task.tested(simple | hand_set, task.origins.test)
        summary = _store(task, folder, [Member(name, name) for name in simple], valid, test, seconds)
        return summary | {"complete": whole or settings.time_limit is None}

    hand_set = [
        part(settings, Recipe),
        settings.seed,
        settings.confirm_seeds,
        settings.ensemble,
        settings.fitness,
    ]
    return step.build(
        [task.fingerprints, settings.refit, settings.ablation and hand_set],
        make,
        [task.artifact, task.anchor],
    )


def forecaster(step: Step) -> Artifact:
    """One that cannot take part is stored as left out, so that the others still get their champion."""
    name, settings, task = step.variant, step.dataset.settings, Task(step.dataset, step.upstream["windows"])

    def left_out(reason: str | None, failed: bool = False) -> Summary:
        return {"left_out": reason, "failed": failed, "complete": not failed}

    chosen, wish = configured(name, settings), settings.forecasters.get(name)
    if wish is False or getattr(chosen, "pretrained", True) is False:
        return step.build([task.fingerprints, "off"], lambda _: left_out("The settings switch it off."))
    if wish is None and not chosen.suits(task.windows):
        return step.build([task.fingerprints, "unsuited"], lambda _: left_out(None))
    if task.origins.scarce and name in forecasters.LEARNERS:
        return step.build([task.fingerprints, "scarce"], lambda _: left_out(forecasters.TOO_FEW_WINDOWS))
    try:
        chosen = chosen.prepared(lambda text: step.say(text, notice=True))
    except Unavailable as error:
        return step.build([task.fingerprints], lambda _, why=str(error): left_out(why, failed=True))  # type: ignore[misc]

    def make(folder: Path) -> Summary:
        try:
            return _compete(step, task, chosen, folder)
        except Unavailable as error:
            return left_out(str(error), failed=True)
        except (UserError, OSError):
            raise
        except Exception as error:
            if type(error).__module__.startswith("dagster"):
                raise
            logging.getLogger(__name__).exception("%s failed, and is left out.", name)
            return left_out(f"It failed with {type(error).__name__}: {error}", failed=True)

    identity = type(chosen).__qualname__, chosen.version, chosen.settings
    return step.build([task.fingerprints, settings.refit, identity], make, [task.artifact, task.anchor])


def _compete(step: Step, task: Task, chosen: Forecaster, folder: Path) -> Summary:
    name, windows, origins, started = step.variant, task.windows, task.origins, time.perf_counter()
    cost = chosen.cost(windows) or 1e-9
    most = int(max(SECONDS / cost, min(ENOUGH_ORIGINS, MOST_SECONDS / cost), FEWEST_ORIGINS))
    valid = affordable(windows, origins.valid, most)
    test = (
        origins.test if task.dataset.settings.test_stride else affordable(windows, origins.test, most, True)
    )
    if cost * (len(valid) + len(test)) > max(1.0, COSTLY_SHARE * step.run.seconds_left()):
        raise Unavailable("The time limit leaves no room for it.")

    step.say(f"{name} forecasts {len(valid) + len(test):,} origins")
    chosen, first = chosen.tuned(task.folds[0], origins.valid[origins.valid_fold == 0])
    by_fold = [{name: own, "linear": Linear()} for own in (first, *map(chosen.fit, task.folds[1:]))]
    probed = affordable(windows, valid, PROBE) if len(valid) < len(origins.valid) else valid
    found = task.validated(by_fold, probed)
    if len(probed) < len(valid):
        if reason := _hopeless(task, found, name):
            return {"left_out": reason, "failed": False, "seconds": {name: time.perf_counter() - started}}
        found[name] = Forecasts.joined(
            [found[name], task.validated(by_fold, np.setdiff1d(valid, probed))[name]]
        )
    if not found[name].forecast.finite.all():
        raise Unavailable("Its forecasts were not all finite.")
    tested = task.tested({name: chosen}, test)
    seconds = {name: time.perf_counter() - started}
    return _store(task, folder, [Member(name, name, chosen.settings)], {name: found[name]}, tested, seconds)


def _hopeless(task: Task, probed: dict[str, Forecasts], name: str) -> str | None:
    """Why a costly forecaster will get no weight, if its first origins show that."""
    selection = task.selection(probed)
    own, linear = (
        np.linalg.norm(selection.errors(probed[n].forecast.point, probed[n].origins))
        for n in (name, "linear")
    )
    if not own > HOPELESS * linear:
        return None
    return f"On {PROBE} validation origins its error was over {HOPELESS:g} times linear's."


def _store(
    task: Task,
    folder: Path,
    members: list[Member],
    valid: dict[str, Forecasts],
    test: dict[str, Forecasts],
    seconds: dict[str, float],
) -> Summary:
    records.write(folder, "entries", Entries(tuple(members)))
    write_forecasts(folder, "valid", valid)
    write_forecasts(folder, "test", test)
    return {
        "refit": task.dataset.settings.refit,
        "seconds": seconds,
        "test_origins": min(len(own.origins) for own in test.values()),
        "validation": {name: task.scores(valid[name])["scaled_rmse"] for name in test},
        "metrics": {name: task.scores(own) for name, own in test.items()},
    }
