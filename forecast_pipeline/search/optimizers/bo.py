"""Bayesian optimization: a Gaussian process with expected improvement."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from forecast_pipeline.models.one_thread import one_thread
from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.cube import Box
from forecast_pipeline.search.optimizers.history import History
from forecast_pipeline.search.optimizers.method import Method
from forecast_pipeline.search.optimizers.proposer import Proposer

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

BATCH = 4  # in pairs, one of two workers would wait for the other a fifth of the time


class GaussianProcess(Proposer):
    def make_sampler(self, seed: int) -> "BaseSampler":
        from optuna.samplers import GPSampler

        # The points scored before are its start; by default it would sample at random until it has 10.
        return GPSampler(seed=seed, n_startup_trials=1)

    def propose(self, history: History, count: int, box: Box) -> np.ndarray:
        with one_thread():
            return super().propose(history, count, box)


class Bayesian(Method):
    def generations(self) -> Iterator[Generation]:
        yield Generation(self.first_generation)
        proposer = GaussianProcess(self.rng)
        yield from proposer.generations(self.history, self.plan.trials - self.plan.population, batch=BATCH)
