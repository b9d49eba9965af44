"""Particle swarm optimization."""

import numpy as np

from forecast_pipeline.search.optimizers.plan import Plan
from forecast_pipeline.search.optimizers.swarm import Swarm

INERTIA = 0.7
OWN_PULL = 1.5
SWARM_PULL = 1.5


class ParticleSwarm(Swarm):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.v = np.zeros_like(self.first_generation)
        self.own_best = self.first_generation.copy()
        self.own_best_score = np.full(plan.population, np.inf)

    def move(self, x: np.ndarray, scores: np.ndarray, progress: float) -> np.ndarray:
        # A particle that has only failed has no place to be pulled back to.
        improved = (scores < self.own_best_score) | np.isinf(self.own_best_score)
        self.own_best[improved] = x[improved]
        self.own_best_score[improved] = scores[improved]

        r1, r2 = self.rng.random(x.shape), self.rng.random(x.shape)
        swarm_best = self.history.best_point
        self.v = INERTIA * self.v + OWN_PULL * r1 * (self.own_best - x) + SWARM_PULL * r2 * (swarm_best - x)
        return x + self.v

    def forget(self, members: np.ndarray) -> None:
        self.v[members] = 0
        self.own_best_score[members] = np.inf
