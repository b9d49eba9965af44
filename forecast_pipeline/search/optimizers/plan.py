"""What a search is given, and how its budget is cut into generations."""

import math
from dataclasses import dataclass

import numpy as np

from forecast_pipeline.search.optimizers.settings import OptimizerSettings

DEFAULT_POPULATION = 8
SMALLEST_SHRUNK_POPULATION = 3  # GWO has three leaders
FEWEST_GENERATIONS = 4


@dataclass(frozen=True, kw_only=True)
class Plan:
    dimensions: int
    trials: int
    seed: int
    settings: OptimizerSettings
    first_point: np.ndarray | None = None

    @property
    def population(self) -> int:
        """The same for every optimizer, so that they share their first generation."""
        affordable = max(SMALLEST_SHRUNK_POPULATION, math.ceil(self.trials / FEWEST_GENERATIONS))
        return min(self.settings.population or DEFAULT_POPULATION, affordable, self.trials)


def batches(total: int, size: int) -> list[int]:
    """`total` cut into parts of `size`; the last may be smaller."""
    return [min(size, total - spent) for spent in range(0, total, size)]
