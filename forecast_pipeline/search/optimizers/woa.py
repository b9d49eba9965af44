"""The whale optimization algorithm."""

import numpy as np

from forecast_pipeline.search.optimizers.swarm import Swarm, draw_coefficients, encircle


class Whale(Swarm):
    def move(self, x: np.ndarray, scores: np.ndarray, progress: float) -> np.ndarray:
        best = self.history.best_point
        per_whale = (len(x), 1)
        shape = per_whale if self.settings.woa_draw == "whale" else x.shape
        A, C = draw_coefficients(self.decayed_a(progress), shape, self.rng)
        coin = self.rng.random(per_whale)
        l = self.rng.uniform(-1, 1, per_whale)  # noqa: E741 (the paper's symbol)
        random_whale = x[self.rng.integers(len(x), size=len(x))]

        spiral = np.abs(best - x) * np.exp(l) * np.cos(2 * np.pi * l) + best
        L = np.where(np.abs(A) < 1, best, random_whale)
        return np.where(coin < 0.5, spiral, encircle(L, x, A, C))
