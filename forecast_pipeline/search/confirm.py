"""Confirmation: the top single score is often luck, so the best settings train again under several seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.models.outcomes import Curve, Job, Outcome, Weights
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.loop import Trial
from forecast_pipeline.search.space import Params
from forecast_pipeline.search.trainer import Trainer


@dataclass(frozen=True)
class Replicate:
    """One seed's training at full length. A refit replays it up to `curve.best_check`."""

    seed: int
    curve: Curve


@dataclass(frozen=True)
class Finalist:
    recipe: Recipe
    replicates: tuple[Replicate, ...]
    whole: bool = True  # False if the time limit cut a training short
    trial: int | None = None  # None for hand-set settings

    @property
    def score(self) -> float:
        return float(np.mean([min(replicate.curve.scores) for replicate in self.replicates]))

    @property
    def seconds(self) -> float:
        return sum(replicate.curve.seconds[-1] for replicate in self.replicates)


def best_trials(trials: Sequence[Trial], count: int) -> list[Trial]:
    """The best distinct settings, those scored at full length first."""
    finished = [trial for trial in trials if trial.status == "finished"]
    best: list[Trial] = []
    seen: list[Params] = []
    for trial in sorted(finished, key=lambda trial: (not trial.full_length, trial.score, trial.number)):
        if len(best) < count and trial.params not in seen:
            best.append(trial)
            seen.append(trial.params)
    return best


def confirm(
    recipes: Sequence[Recipe],
    trainer: Trainer,
    *,
    seed: int,
    seeds: int,
    deadline: float = math.inf,
    start_from: Weights | None = None,
) -> list[tuple[Finalist, list[Outcome]] | None]:
    """Each recipe with the outcomes of its seeds, which hold their weights.

    None for a recipe that diverged under any seed, or that the deadline left without a single check.
    """
    jobs = [
        Job(
            recipe,
            _fresh_seed(recipe, seed, replicate),
            "weights",
            deadline=deadline,
            start_from=start_from,
        )
        for recipe in recipes
        for replicate in range(seeds)
    ]
    runs = list(zip(jobs, trainer.outcomes(jobs), strict=True))
    results: list[tuple[Finalist, list[Outcome]] | None] = []
    for index, recipe in enumerate(recipes):
        own = runs[index * seeds : (index + 1) * seeds]
        trained = [(job, outcome) for job, outcome in own if outcome.weights]
        if not trained or any(outcome.status == "failed" for _, outcome in own):
            results.append(None)
            continue
        replicates = tuple(Replicate(job.seed, outcome.curve) for job, outcome in trained)
        finalist = Finalist(recipe, replicates, whole=all(o.status == "finished" for _, o in own))
        results.append((finalist, [outcome for _, outcome in trained]))
    return results


def _fresh_seed(recipe: Recipe, seed: int, replicate: int) -> int:
    """Unlike trials, finalists each get seeds of their own, so that their errors average out in a blend."""
    return int(fingerprint(recipe, seed, replicate)[:8], 16)
