"""Uniform sampling: the control that any optimizer has to beat."""

from collections.abc import Iterator

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.method import Method
from forecast_pipeline.search.optimizers.plan import batches


class RandomSearch(Method):
    def generations(self) -> Iterator[Generation]:
        yield Generation(self.first_generation)
        for size in batches(self.plan.trials - self.plan.population, self.plan.population):
            yield Generation(self.uniform(size))
