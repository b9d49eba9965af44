"""Any optimizer, kept in a small box around an earlier winner."""

from dataclasses import replace

import numpy as np

from forecast_pipeline.search.optimizers.base import Generation
from forecast_pipeline.search.optimizers.cube import Box
from forecast_pipeline.search.optimizers.method import Method
from forecast_pipeline.search.optimizers.plan import Plan

WIDTH = 0.2


class WarmStart:
    """The optimizer sees the box as its whole unit cube, so its steps shrink with it."""

    def __init__(self, method: type[Method], plan: Plan, winner: np.ndarray) -> None:
        self._winner = winner
        self._box = Box.around(winner, WIDTH)
        self._winner_in_box = self._box.to_unit(winner)
        self._optimizer = method(replace(plan, first_point=self._winner_in_box))

    def ask(self) -> Generation | None:
        generation = self._optimizer.ask()
        if generation is None:
            return None
        # The way into the box and back rounds, and the winner must decode to the very same setting.
        unmoved = generation.points == self._winner_in_box
        points = np.where(unmoved, self._winner, self._box.from_unit(generation.points))
        return replace(generation, points=points)

    def tell(self, scores: np.ndarray) -> None:
        self._optimizer.tell(scores)
