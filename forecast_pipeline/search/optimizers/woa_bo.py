"""WOA interleaved with Bayesian steps near the best point."""

from collections.abc import Iterator

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.bo import GaussianProcess
from forecast_pipeline.search.optimizers.woa import Whale


class WhaleBayesian(Whale):
    def generations(self) -> Iterator[Generation]:
        whales, bayesian_points = self._schedule()
        proposer = GaussianProcess(self.rng)
        # Both write to one history, so a better Bayesian point is the whales' next target.
        for t, generation in enumerate(self.swarm_generations(whales)):
            yield generation
            yield from proposer.generations(self.history, bayesian_points[t], width=self.settings.bo_box)

    def _schedule(self) -> tuple[list[int], list[int]]:
        """The size of each WOA generation, and the number of Bayesian points after it."""
        left, population, points = self.plan.trials, self.plan.population, self.settings.bo_points
        # A budget too small for `bo_every` generations still gets its Bayesian step.
        every = max(1, min(self.settings.bo_every, (left - points) // population))
        whales: list[int] = []
        bayesian_points: list[int] = []
        while left:
            whales.append(min(population, left))
            bayesian_points.append(min(points, left - whales[-1]) if len(whales) % every == 0 else 0)
            left -= whales[-1] + bayesian_points[-1]
        return whales, bayesian_points
