"""The length of a training, its checks and its learning rate."""

import math
from dataclasses import dataclass

from forecast_pipeline.models.recipe import Recipe

CHECKS = 6


@dataclass(frozen=True)
class Schedule:
    recipe: Recipe
    windows: int

    @property
    def batch_size(self) -> int:
        return min(self.recipe.batch_size, self.windows)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.windows / self.batch_size)

    @property
    def steps(self) -> int:
        return self.recipe.epochs * self.steps_per_epoch if self.recipe.epochs else self.recipe.steps

    def step_of(self, check: int) -> int:
        """The steps done at a check, counted from 1."""
        return self.steps * check // check_count(self.recipe)

    def learning_rate(self, step: int) -> float:
        recipe = self.recipe
        if recipe.schedule == "constant":
            return recipe.learning_rate
        if recipe.schedule == "halving":
            return recipe.learning_rate * 0.5 ** (step // (recipe.halve_every * self.steps_per_epoch))
        warmup = (
            self.steps / 10 if recipe.warmup_epochs is None else recipe.warmup_epochs * self.steps_per_epoch
        )
        if step < warmup:
            return recipe.learning_rate * min(1, (step + 1) / warmup)
        return recipe.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (self.steps - warmup))) / 2


def check_count(recipe: Recipe) -> int:
    return recipe.epochs or min(CHECKS, recipe.steps)
