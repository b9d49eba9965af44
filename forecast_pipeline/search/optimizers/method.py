"""The bookkeeping behind `ask` and `tell`, so that an optimizer is written as a plain loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.cube import latin_hypercube
from forecast_pipeline.search.optimizers.history import History
from forecast_pipeline.search.optimizers.plan import Plan


class Method(ABC):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.settings = plan.settings
        self.rng = np.random.default_rng(plan.seed)
        # Drawn before anything else, so that every optimizer starts from the same points.
        self.first_generation = self._draw_first_generation()
        # Scores of different training lengths are not comparable, so they never meet.
        self.history = History(plan.dimensions)
        self.full_length_history = History(plan.dimensions)
        self._generations = self.generations()
        self._pending: Generation | None = None

    @abstractmethod
    def generations(self) -> Iterator[Generation]:
        """The whole search. When a `yield` returns, that generation's scores are in the history."""

    def ask(self) -> Generation | None:
        if self._pending is None and not self._reached_target():
            self._pending = next(self._generations, None)
        return self._pending

    def tell(self, scores: np.ndarray) -> None:
        if self._pending is None:
            raise RuntimeError("No generation is waiting for scores: call ask() first.")
        points, scores = self._pending.points, np.asarray(scores, dtype=float)
        if scores.shape != (len(points),):
            raise ValueError(f"Expected {len(points)} scores, got an array of shape {scores.shape}.")
        history = self.full_length_history if self._pending.full_length else self.history
        history.add(points, np.where(np.isfinite(scores), scores, np.inf))
        self._pending = None

    def uniform(self, count: int) -> np.ndarray:
        return self.rng.random((count, self.plan.dimensions))

    def _draw_first_generation(self) -> np.ndarray:
        if self.settings.start == "latin":
            points = latin_hypercube(self.plan.population, self.plan.dimensions, self.rng)
        else:
            points = self.uniform(self.plan.population)
        if self.plan.first_point is not None:
            points[0] = self.plan.first_point
        return points

    def _reached_target(self) -> bool:
        target = self.settings.target_score
        histories = (self.history, self.full_length_history)
        return target is not None and any((history.scores <= target).any() for history in histories)
