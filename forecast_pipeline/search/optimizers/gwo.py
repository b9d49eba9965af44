"""The grey wolf optimizer."""

import numpy as np

from forecast_pipeline.search.optimizers.swarm import Swarm, draw_coefficients, encircle

LEADERS = 3


class GreyWolf(Swarm):
    @property
    def leaders(self) -> np.ndarray:
        """The best points so far, so a new best demotes the others."""
        return self.history.top(LEADERS)

    def move(self, x: np.ndarray, scores: np.ndarray, progress: float) -> np.ndarray:
        L = self.leaders[:, np.newaxis]  # (leaders, 1, dimensions)
        A, C = draw_coefficients(self.decayed_a(progress), (len(L), *x.shape), self.rng)
        return encircle(L, x, A, C).mean(axis=0)  # (leaders, wolves, dimensions) -> (wolves, dimensions)
