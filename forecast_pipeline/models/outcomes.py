"""What a worker is asked to train, on which data, and what it answers. Free of torch."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.models.schedule import check_count

Status = Literal["finished", "pruned", "failed", "cut"]
Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    seed: int
    keep: Literal["curve", "weights"] = "curve"
    stop_at: int | None = None  # a refit has no validation, and stops at this check
    prune_above: tuple[float, ...] = ()  # per check: give up if the best score so far is worse
    deadline: float = math.inf  # on the clock of `time.time`
    start_from: Weights | None = field(default=None, compare=False, repr=False)

    def verdict(self, curve: tuple[float, ...]) -> Status | None:
        """Why training ends after the checks in `curve`, or None if it goes on."""
        done, patience = len(curve), self.recipe.patience
        if not math.isfinite(curve[-1]):
            return "failed"
        if done == check_count(self.recipe) or (patience and done - 1 - np.argmin(curve) >= patience):
            return "finished"
        if done <= len(self.prune_above) and min(curve) > self.prune_above[done - 1]:
            return "pruned"
        return None


@dataclass(frozen=True)
class Curve:
    """One entry per check."""

    scores: tuple[float, ...] = ()  # the fitness on validation rows
    losses: tuple[float, ...] = ()  # the mean training loss since the check before
    epochs: tuple[float, ...] = ()
    seconds: tuple[float, ...] = ()

    def until(self, checks: int) -> "Curve":
        return Curve(self.scores[:checks], self.losses[:checks], self.epochs[:checks], self.seconds[:checks])

    @property
    def best_check(self) -> int:
        return int(np.argmin(self.scores)) + 1


@dataclass(frozen=True)
class Outcome:
    status: Status
    curve: Curve
    weights: tuple[Weights, ...] = ()  # per fold, at the best check

    @property
    def score(self) -> float:
        return min(self.curve.scores) if self.curve.scores and self.status != "failed" else math.inf

    @property
    def seconds(self) -> float:
        return self.curve.seconds[-1] if self.curve.seconds else 0.0
