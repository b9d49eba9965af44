"""What the population methods share: the generations, the boundary, redraws and the stagnation stop."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.cube import confine
from forecast_pipeline.search.optimizers.method import Method
from forecast_pipeline.search.optimizers.plan import batches

STAGNATION_GENERATIONS = 5
STAGNATION_GAIN = 0.005


class Swarm(Method):
    @abstractmethod
    def move(self, x: np.ndarray, scores: np.ndarray, progress: float) -> np.ndarray:
        """Where the members at `x` go next. `progress` is t/T; the result may leave the cube."""

    def forget(self, members: np.ndarray) -> None:
        """Drop whatever these members remember, since they were drawn anew."""

    def generations(self) -> Iterator[Generation]:
        return self.swarm_generations(batches(self.plan.trials, self.plan.population))

    def swarm_generations(self, sizes: Sequence[int]) -> Iterator[Generation]:
        """One generation for each size. Only the last may be smaller than the population."""
        x = self.first_generation
        best_scores = []
        for t, size in enumerate(sizes, start=1):
            # A hybrid scores points of its own in between, so these need not be the history's last rows.
            rows = slice(len(self.history), len(self.history) + size)
            yield Generation(x[:size])
            best_scores.append(self.history.best_score)
            if t == len(sizes) or (self.settings.stop_on_stagnation and _stagnant(best_scores)):
                return
            x = self._next_positions(x, self.history.scores[rows], t, len(sizes))

    def decayed_a(self, progress: float) -> float:
        return 2 * (1 - (progress**2 if self.settings.decay == "quadratic" else progress))

    def _next_positions(self, x: np.ndarray, scores: np.ndarray, t: int, generations: int) -> np.ndarray:
        if not self.history.has_success:  # there is nothing to move toward yet
            return self.uniform(len(x))
        x = confine(self.move(x, scores, t / generations), self.settings.boundary, self.rng)
        if t % self.settings.redraw_every == 0:
            # Rounded up, so that a population shrunk for a small budget still redraws someone.
            count = math.ceil(round(self.settings.redraw_share * len(x), 9))
            worst = scores.argsort(kind="stable")[::-1][:count]
            x[worst] = self.uniform(count)
            self.forget(worst)
        return x


def encircle(leader: np.ndarray, x: np.ndarray, A: np.ndarray, C: np.ndarray) -> np.ndarray:
    """The step that GWO and WOA have in common."""
    return leader - A * np.abs(C * leader - x)


def draw_coefficients(
    a: float, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`A` and `C` of `encircle`."""
    r1, r2 = rng.random(shape), rng.random(shape)
    return 2 * a * r1 - a, 2 * r2


def _stagnant(best_scores: Sequence[float]) -> bool:
    if len(best_scores) <= STAGNATION_GENERATIONS:
        return False
    before, now = best_scores[-1 - STAGNATION_GENERATIONS], best_scores[-1]
    return math.isfinite(before) and (now == before or before - now < STAGNATION_GAIN * abs(before))
