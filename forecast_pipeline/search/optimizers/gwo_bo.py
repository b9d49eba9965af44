"""GWO on short trainings, then Bayesian optimization on full trainings near its leaders."""

from collections.abc import Iterator

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.bo import GaussianProcess
from forecast_pipeline.search.optimizers.gwo import LEADERS, GreyWolf
from forecast_pipeline.search.optimizers.plan import batches
from forecast_pipeline.search.optimizers.proposer import BATCH


class GreyWolfBayesian(GreyWolf):
    def generations(self) -> Iterator[Generation]:
        trials, population = self.plan.trials, self.plan.population
        # A preset's small share of a large budget must not vanish when `trials` is scaled down.
        stage = min(max(round(self.settings.bo_share * trials), LEADERS + BATCH), trials - population)
        yield from self.swarm_generations(batches(trials - stage, population))

        # A stage too short for all the leaders keeps its last trial for the Gaussian process.
        leaders = self.leaders[: stage - 1 if stage > 1 else stage]
        if len(leaders):
            yield Generation(leaders, full_length=True)
        yield from GaussianProcess(self.rng).generations(
            self.full_length_history, stage - len(leaders), width=self.settings.bo_box, full_length=True
        )
