"""Bayesian optimization: a Gaussian process with expected improvement."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.method import Method
from forecast_pipeline.search.optimizers.proposer import Proposer

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler


def gaussian_process(seed: int) -> "BaseSampler":
    from optuna.samplers import GPSampler

    # The points scored before are its start; by default it would sample at random until it has 10.
    return GPSampler(seed=seed, n_startup_trials=1)


class Bayesian(Method):
    def generations(self) -> Iterator[Generation]:
        yield Generation(self.first_generation)
        proposer = Proposer(gaussian_process, self.rng)
        yield from proposer.generations(self.history, self.plan.trials - self.plan.population)
