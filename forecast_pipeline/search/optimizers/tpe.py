"""The tree-structured Parzen estimator, Optuna's default sampler: the second control."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.method import Method
from forecast_pipeline.search.optimizers.proposer import Proposer

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler


class ParzenEstimator(Proposer):
    def make_sampler(self, seed: int) -> "BaseSampler":
        from optuna.samplers import TPESampler

        # The shared first generation takes the place of Optuna's 10 random trials.
        return TPESampler(seed=seed, n_startup_trials=1, multivariate=True, constant_liar=True)


class TreeParzen(Method):
    def generations(self) -> Iterator[Generation]:
        yield Generation(self.first_generation)
        proposer = ParzenEstimator(self.rng)
        yield from proposer.generations(self.history, self.plan.trials - self.plan.population)
